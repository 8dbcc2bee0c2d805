/* The volumes that should exist. Every change here survives a power cut. */
#pragma once

#include "store/tenants.h"

struct volume {
    char id[24];
    int64_t tenant;
    char name[NAME_MAX_LEN + 1];
    char token[48]; /* encrypted in the store */
    int64_t size_mb;
};

#define EVERY_TENANT 0

int store_add_volume(const struct volume *volume, struct error *err);

/* By its id or, if that is NULL, by its name. Fails with ERROR_NOT_FOUND if there is none. */
int store_find_volume(int64_t tenant, const char *id, const char *name, struct volume *volume,
                      struct error *err);

/* Oldest first. `visit` must not use the store. */
int store_each_volume(int64_t tenant,
                      int (*visit)(const struct volume *volume, void *context, struct error *err),
                      void *context, struct error *err);

/* Returns 1, or 0 if it has gone already. */
int store_delete_volume(const char *id, struct error *err);
