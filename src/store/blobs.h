/* Contents, stored once for each tenant under their SHA-256. Tenants share none, even equal ones.
 *
 * A blob's row is written before its object and given its digest after, and each object has a name
 * of its own. So a crash leaves only rows that are collected, and no writer or collector can spoil
 * another's object. */
#pragma once

#include "base/source.h"

#include <stdint.h>

#define BLOB_GRACE_MS 3600000 /* in which a row may come to refer to one */

struct blob {
    char digest[65];
    int64_t size;
};

int blobs_prepare(int64_t tenant_quota_mb, bool use_s3, struct error *err);

/* Blobs that are added together, and reach the disk together. */
struct blob_batch {
    int64_t tenant;
    /* May be NULL. It is asked before anything of up to 1 MiB is written anywhere. */
    bool (*refuses)(const struct blob *blob, void *context);
    void *context;
    int64_t reserved; /* of the quota, for the rows that are to refer to them */
    struct buf added;
};

#define BLOB_BATCH(owner) ((struct blob_batch){(owner), .added = BUF(MIB)})
#define auto_blob_batch AUTO(blob_batch_free)
void blob_batch_free(struct blob_batch *batch);

/* Returns 1, or 0 if it was refused. Fails with ERROR_TOO_LARGE beyond `max_size`, and with
 * ERROR_NO_SPACE if the tenant's quota has no room. */
int blob_add(struct blob_batch *batch, struct source *contents, int64_t max_size, struct blob *blob,
             struct error *err);

/* Only after this may a row refer to them. That must be committed durably. */
int blob_batch_commit(struct blob_batch *batch, struct error *err);

/* Returns a file of the blob's size, to read from its start. */
int blob_open(int64_t tenant, const char *digest, struct error *err);

/* Fails with ERROR_NO_SPACE if the tenant's quota has no room for that much more. */
int blobs_check_room(int64_t tenant, int64_t bytes, struct error *err);

/* The same for contents of this size, unless they could be some that are stored already. */
int blobs_check_hope(int64_t tenant, int64_t size, struct error *err);

/* Removes those that nothing refers to, and that have not been used for that long. They are a
 * tenant's or, given 0, anyone's. */
int blobs_collect(int64_t tenant, int64_t unused_ms, struct error *err);
