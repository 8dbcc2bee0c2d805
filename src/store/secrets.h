/* Tenants' secrets, and the server's own. Values are encrypted, and every change here survives a
 * power cut. */
#pragma once

#include "base/buf.h"

#include <stdint.h>

struct secret_row {
    int64_t number; /* rises with each that is added */
    int64_t tenant;
    const char *id;
    const char *name;
    const char *handle;   /* by which a placeholder names it */
    const char *metadata; /* JSON */
    int64_t version;
    int64_t created_ms;
    int64_t updated_ms;
};

/* Visitors must not use the store. */
typedef int secret_visitor(const struct secret_row *row, void *context, struct error *err);

int store_add_secret(const struct secret_row *row, const char *value, struct error *err);

/* `which` is an id or a name, in any case. These fail with ERROR_NOT_FOUND if there is none. */
int store_find_secret(int64_t tenant, const char *which, secret_visitor *visit, void *context,
                      struct error *err);
int store_update_secret(int64_t tenant, const char *which, const char *value, const char *metadata,
                        struct error *err);
int store_delete_secret(int64_t tenant, const char *which, struct error *err);

/* Oldest first, from the one after this number. */
int store_each_secret(int64_t tenant, int64_t after, int64_t limit, secret_visitor *visit,
                      void *context, struct error *err);

/* These append a value. They return 1, or 0 if there is none. */
int store_reveal_secret(int64_t tenant, const char *handle, struct buf *value, struct error *err);
int store_reveal_own_secret(const char *name, struct buf *value, struct error *err);

int store_add_own_secret(const char *name, const char *value, struct error *err);
