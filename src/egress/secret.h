/* A tenant's secrets. Their values go in and are put into requests; nothing else reads them. */
#pragma once

#include "base/buf.h"
#include "http/digest.h"
#include "store/secrets.h"

#include <jansson.h>

/* A placeholder is this, a secret's handle and '}'. The handle is its name, or a random one that
 * starts with the second of these. */
#define SECRET_OPENING "${e2b.secrets."
#define SECRET_RANDOMIZED "v2."

struct secret_spec {
    const char *name;
    const char *value;
    json_t *metadata; /* an object of strings, or NULL */
    bool randomized;
};

/* The row that results is given to `visit`. */
int secret_create(int64_t tenant, const struct secret_spec *spec, secret_visitor *visit,
                  void *context, struct error *err);

/* `name` may be its id too. Absent metadata stays as it was. */
int secret_update(int64_t tenant, const struct secret_spec *spec, secret_visitor *visit,
                  void *context, struct error *err);

bool secret_fits_header(const char *value);

/* Appends `text` with each placeholder replaced. */
int secret_fill(int64_t tenant, const char *text, struct buf *out, struct error *err);
