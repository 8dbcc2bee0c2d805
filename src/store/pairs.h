/* Pairs of an access key and a secret key, with which clients mint API keys for themselves. Every
 * change here survives a power cut. */
#pragma once

#include "store/keys.h"

#define SECRET_KEY_LEN 40

struct pair {
    char access_key[ACCESS_KEY_LEN + 1];
    char secret_key[SECRET_KEY_LEN + 1]; /* encrypted, not hashed: checking a signature needs it */
    char name[NAME_MAX_LEN + 1];
    int64_t tenant;
    char tenant_name[TENANT_NAME_SIZE];
    int64_t created_ms;
};

/* The tenant is found or made as for a key. */
int store_add_pair(const struct pair *pair, bool new_tenant, struct error *err);

/* Oldest first: the one with this access key or name or, given NULL, all. `visit` must not use the
 * store. */
int store_each_pair(const char *which, void (*visit)(const struct pair *pair, void *context),
                    void *context, struct error *err);

/* Its keys go with it. */
int store_delete_pair(const char *access_key, struct error *err);
