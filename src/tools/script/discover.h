/* What a script calls to learn which tools there are. For this folder. */
#pragma once

#include "tools/tools.h"

typedef json_t *discovery(const struct caller *caller, json_t *declared, json_t *args,
                          struct error *err);

/* NULL unless the path is search, describe.tool or executor.integrations.list. */
discovery *discover_find(const char *path);
