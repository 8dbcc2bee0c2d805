/* Skills, as a command needs them. For this folder. */
#pragma once

#include "tools/tool.h"

/* Loads a skill unless the sandbox has it, and returns the variables that its commands get. */
json_t *skill_prepare_run(const struct call *call, const char *cid, struct error *err);
