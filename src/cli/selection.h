/* The options that say which sandbox /mcp's tools work in. */
#pragma once

#include "base/buf.h"
#include "cli/args.h"

extern const struct cli_option selection_options[];

/* Appends /mcp, with the query that they make. */
int selection_path(const struct args *args, struct buf *path, struct error *err);
