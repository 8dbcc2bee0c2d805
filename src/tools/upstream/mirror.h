/* The headers in which a request of the revision 2026-07-28 repeats parts of its body. */
#pragma once

#include "base/buf.h"

#include <jansson.h>

/* Appends them. `schema` is that of a tool's arguments, or NULL. */
void mirror_request(const json_t *message, const json_t *schema, struct buf *headers);

/* Whether all of a schema's x-mcp-header annotations keep to the rules. */
bool mirror_accepts(json_t *schema);
