/* The input schemas of tools that are not hutch's own. For this folder. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Clients refuse a whole list, hutch's own tools with it, for one schema that fails this. */
bool schema_describes_object(const json_t *schema);

/* Mends in place what has a plain meaning: no schema, no type, null for nothing, and true for
 * anything. Returns a new reference. */
json_t *schema_mend(json_t *given);
