/* Images: what a build has added to a built-in layer. One lies read-only under each sandbox that is
 * made from it, so they share its files and its cache, and it takes nothing from their quotas. */
#pragma once

#include "sandbox/sandbox.h"
#include "store/images.h"

/* Starts zeroed. */
struct image {
    char id[SANDBOX_ID_SIZE];
    json_t *config; /* which is the template's business */
};

void image_free(struct image *image);

/* Keeps the files of a build's sandbox under `image->config`, and fills in the id. */
int image_save(struct sandbox *box, const struct image_claim *claim, struct image *image,
               struct error *err);

/* By its id or, if that is NULL, for a claim. Returns 1, or 0 and leaves `image` as it was. */
int image_find(int64_t tenant, const char *id, const struct image_claim *claim, struct image *image,
               struct error *err);

/* Whether the tenant's caps on disks leave room for one more of this size. */
bool image_would_fit(int64_t tenant, int64_t size_mb);

/* Removes those that nothing needs and that the cache has no room for, or with `cache_too` all that
 * nothing needs. They are a tenant's or, given 0, anyone's. */
int images_sweep(int64_t tenant, bool cache_too, struct error *err);

/* For this folder. Counts all that exist toward their tenants' caps, and adds their ids to an
 * object as keys. */
int images_adopt(json_t *ids, struct error *err);
