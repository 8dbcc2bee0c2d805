/* Reading an image from a tar, perhaps compressed, that `docker save` made or that holds an OCI
 * layout. Its index may come last, so the file is read twice. No layer is held in memory. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/source.h"

struct image_archive;

/* Reads all of it, and checks what has a digest against that. `path` must outlast it. */
struct image_archive *image_archive_open(const char *path, struct error *err);

void image_archive_close(struct image_archive *archive);
DEFINE_RELEASE(image_archive_release, struct image_archive *, image_archive_close)
#define auto_image_archive AUTO(image_archive_release)

/* Borrowed: {config, layers}, where the layers are SHA-256 hashes, the lowest first. */
json_t *image_archive_describe(const struct image_archive *archive);

struct image_layer {
    const char *hash;
    int64_t size;
    struct source *contents; /* which need not be read */
};

typedef int image_layer_visitor(const struct image_layer *layer, void *context, struct error *err);

/* In the archive's order, which is not the image's. */
int image_archive_each_layer(struct image_archive *archive, image_layer_visitor *visit,
                             void *context, struct error *err);
