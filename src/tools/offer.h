/* All the tools that MCP offers a caller, wherever they come from. */
#pragma once

#include "tools/tools.h"

json_t *offer_list(const struct caller *caller);

/* Returns MCP's result, also when the tool has failed. It fails as tools_call does. */
json_t *offer_call(const struct caller *caller, const char *name, json_t *arguments,
                   struct error *err);
