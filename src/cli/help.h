/* Help pages, made from the tables of commands and options. Both functions return 0. */
#pragma once

#include "cli/command.h"

/* Lists a group's commands or, given NULL, all of them. */
int help_list(const char *group);

int help_describe(const struct command *command);
