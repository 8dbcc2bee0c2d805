/* The images that should exist: one for each step of a build, kept as a cache, and among them those
 * that templates are. Adding and deleting one survive a power cut. */
#pragma once

#include "base/buf.h"

#include <stdint.h>

struct image_row {
    const char *id;
    int64_t tenant;
    int64_t size_mb;
};

/* A build's step. The build has the image from the moment that it is added or found, or a sweep
 * could take it first. */
struct image_claim {
    const char *build;
    const char *cache_key;
};

/* It takes its key from any other of the tenant's. `config` is JSON, which the store encrypts. */
int store_add_image(const struct image_row *row, const struct image_claim *claim,
                    const char *config, struct error *err);

/* By its id or, if that is NULL, for a claim. Appends the id and the config, and notes the use.
 * Returns 1, or 0 if there is none. */
int store_find_image(int64_t tenant, const char *id, const struct image_claim *claim,
                     struct buf *found_id, struct buf *config, struct error *err);

/* Fails with ERROR_UNAVAILABLE if it has gone. */
int store_check_image(int64_t tenant, const char *id, struct error *err);

/* Visitors must not use the store. */
typedef int image_visitor(const struct image_row *row, void *context, struct error *err);

int store_each_image(image_visitor *visit, void *context, struct error *err);

/* Those that no template, build or snapshot needs, and that have no key, or were last used before
 * this time, or are beyond the number to keep. They are a tenant's or, given 0, anyone's. */
int store_each_spare_image(int64_t tenant, int64_t used_before_ms, int64_t kept,
                           image_visitor *visit, void *context, struct error *err);

/* Returns 1, or 0 if it has gone or has come to be needed. */
int store_delete_image(const char *id, struct error *err);
