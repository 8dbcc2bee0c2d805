/* The archives that builds are given, kept as they came in data/uploads/<tenant>/<template
 * id>.<hash>. The hash is the client's own name for one, and proves nothing, so templates share
 * none: a key may be allowed to build only some. They are a cache: one goes after a week unused, or
 * to make room. */
#pragma once

#include "base/buf.h"
#include "base/source.h"
#include "store/templates.h"

#include <stdint.h>

struct upload {
    int64_t tenant;
    char name[160]; /* <template id>.<hash> */
};

int uploads_prepare(int64_t tenant_cap_mb, struct error *err);
void uploads_sweep(void);
int uploads_erase(int64_t tenant, struct error *err);

int upload_check_hash(const char *hash, struct error *err);

/* Counts as a use. */
bool upload_is_present(const struct template_row *template, const char *hash);

/* A link stands in for a key, for one upload and for an hour. It is one segment of a path. */
void upload_add_link(const struct template_row *template, const char *hash, struct buf *out);
int upload_read_link(const char *link, struct upload *upload, struct error *err);

/* It appears whole or not at all. */
int upload_store(const struct upload *upload, struct source *contents, int64_t size,
                 struct error *err);

/* Returns a file to read, and its size. */
int upload_open(const struct template_row *template, const char *hash, int64_t *size,
                struct error *err);
