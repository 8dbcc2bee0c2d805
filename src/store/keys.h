/* Tenants and their API keys. Every change here survives a power cut. */
#pragma once

#include "store/store.h"

#define NAME_MAX_LEN 64

struct key {
    char id[16];
    char hash[65]; /* the secret itself is never stored */
    char name[NAME_MAX_LEN + 1];
    int64_t tenant;
    char tenant_name[NAME_MAX_LEN + 16];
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

/* Oldest first. `visit` must not use the store. */
int store_each_key(void (*visit)(const struct key *key, void *context), void *context,
                   struct error *err);

int store_delete_key(const char *id, struct error *err);
