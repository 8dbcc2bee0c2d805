/* API keys. Every change here survives a power cut. */
#pragma once

#include "store/tenants.h"

#define ACCESS_KEY_LEN 20

/* The numbers are stored. */
enum {
    HOLDS_SPAWN = 1,
    HOLDS_MANAGE = 2,
};

/* See auth/rights.h. */
struct rights {
    char kind[8];
    unsigned holds;
    char profiles[256]; /* names with commas between, or empty for all */
    char templates[1024];
};

struct key {
    char id[16];
    char hash[65]; /* the secret itself is never stored */
    char name[NAME_MAX_LEN + 1];
    int64_t tenant;
    char tenant_name[TENANT_NAME_SIZE];
    bool tenant_blocked;
    char pair[ACCESS_KEY_LEN + 1]; /* that minted it, or empty */
    struct rights rights;
    bool is_operator;
    bool built_in; /* one of the two that the server makes for itself */
    int64_t created_ms;
    int64_t expires_ms; /* or NEVER */
};

/* Makes the tenant called `tenant_name` if it is missing, and fills in `tenant`. With `new_tenant`,
 * one that is not missing gives ERROR_EXISTS. A built-in key replaces the last of its name. */
int store_add_key(struct key *key, bool new_tenant, struct error *err);

/* Returns 1, or 0 if there is none. */
int store_find_key(const char *id, struct key *key, struct error *err);

/* Oldest first: those of a pair or, given NULL, all. `visit` must not use the store. */
int store_each_key(const char *pair, void (*visit)(const struct key *key, void *context),
                   void *context, struct error *err);

int store_delete_key(const char *id, struct error *err);
