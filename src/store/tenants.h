/* Tenants. Every change here survives a power cut. */
#pragma once

#include <jansson.h>

#include "store/store.h"

#define NAME_MAX_LEN 64
#define TENANT_NAME_SIZE (NAME_MAX_LEN + 16)

struct tenant {
    int64_t id;
    char name[TENANT_NAME_SIZE];
    int64_t created_ms;
    bool blocked;
    int64_t key_count;
    int64_t sandbox_count; /* running or paused */
    int64_t snapshot_count;
};

/* Oldest first: the one of that name or, given NULL, all. `visit` must not use the store. */
int store_each_tenant(const char *name, void (*visit)(const struct tenant *tenant, void *context),
                      void *context, struct error *err);

/* Fails with ERROR_FORBIDDEN if it is blocked or has been erased. */
int store_check_tenant(int64_t id, struct error *err);

bool store_tenant_is(int64_t id, const char *name);

/* For a setting that lists tenants. One may be made later, so a name with none is no error. */
void store_warn_of_unknown_tenants(const char *setting, const json_t *names);

/* Finds the tenant that is named after a DID. One that is missing is made, unless there are `cap`
 * such tenants already: that gives ERROR_FORBIDDEN, as does one that is blocked. */
int store_admit_did(const char *name, int64_t cap, int64_t *id, struct error *err);

int store_block_tenant(int64_t id, bool blocked, struct error *err);

/* Its keys, pairs, secrets and logs go with it. It must have nothing left that has a disk. */
int store_delete_tenant(int64_t id, struct error *err);

/* For this folder, in a transaction. With `must_be_new`, one that exists gives ERROR_EXISTS. */
int store_ensure_tenant(const char *name, bool must_be_new, struct error *err);
