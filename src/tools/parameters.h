/* A tool's parameters, as a schema and as a check. For this folder. */
#pragma once

#include "tools/tool.h"

json_t *parameters_describe(const struct tool *tool);

/* Returns the arguments less those that are null. Models often quote a number or a boolean, and
 * those are taken for what they mean. */
json_t *parameters_check(const struct tool *tool, json_t *arguments, struct error *err);
