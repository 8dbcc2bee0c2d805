/* What a script calls to learn which tools there are. For this folder. */
#pragma once

#include "tools/tools.h"

typedef json_t *discovery(const struct caller *caller, json_t *declared, json_t *args,
                          struct error *err);

/* NULL unless the path is search, describe.tool or executor.integrations.list. */
discovery *discover_find(const char *path);

/* The answer to a call of a tool that there is not, with the nearest that there is. */
json_t *discover_refusal(const struct caller *caller, json_t *declared, const char *path);
