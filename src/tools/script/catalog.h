/* The tools that a script can reach, by their paths: hutch.<tool>, app.<name>, <server>.<tool>, and
 * the bare names of its caller's. For this folder. `declared` has those, and may be NULL. */
#pragma once

#include "tools/dispatch.h"

/* An array of {path, name, integration, description?, inputSchema?, outputSchema?}: all of them, or
 * those of one integration. */
json_t *catalog_list(const struct caller *caller, json_t *declared, const char *integration);

/* Also takes a tool's name in MCP, and "_" for what JavaScript cannot have in a name. */
bool catalog_find(const struct caller *caller, json_t *declared, const char *path,
                  struct target *target);

/* Whether catalog_list's entry is for this tool. */
bool catalog_is(const json_t *entry, const struct target *target);

/* Of the items' names, which are in `member`: this very one, or else the only one like it. */
const char *catalog_match(const json_t *items, const char *member, const char *wanted);
