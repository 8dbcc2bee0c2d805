/* Whether a workspace's sandbox is the one that a caller has asked for. For this folder. */
#pragma once

#include "tools/workspace.h"

/* Whether two references are the same, but for the default tag. */
bool match_template(const char *a, const char *b);

/* Fails with ERROR_EXISTS, naming a difference. */
int match_check(const struct selection *wanted, const struct sandbox_info *info, struct error *err);
