/* Values that a tenant leaves with the server for a while, for a tool to put in a file. The API
 * calls them blobs. They are encrypted, and adding one survives a power cut. */
#pragma once

#include "base/buf.h"
#include "base/source.h"

#include <stdint.h>

#define VALUE_MAX MIB

int store_add_value(int64_t tenant, const char *id, struct span bytes, int64_t expires_ms,
                    struct error *err);

/* Appends it. Fails with ERROR_NOT_FOUND if there is none, or it has expired. */
int store_reveal_value(int64_t tenant, const char *id, struct buf *bytes, struct error *err);

int store_prune_values(struct error *err);
