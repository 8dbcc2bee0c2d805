/* The directories that the tools use in a workspace's sandbox. For this folder. */
#pragma once

#include "sandbox/sandbox.h"

/* Makes the directories that commands expect, should one have removed them. */
int workspace_furnish(struct sandbox *box, struct error *err);

/* Where commands start, and beneath which the file tools write. */
const char *workspace_directory(const struct sandbox *box);

/* Where the tools keep logs and long output, outside that. */
struct scratch {
    char path[48];
};
struct scratch workspace_scratch(const struct sandbox *box);
