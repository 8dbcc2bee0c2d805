/* What a new sandbox may reach beyond itself: --mount, --volume and --net. */
#pragma once

#include "cli/args.h"

/* Returns the members that those options add to a request to create one. With `--user root`, the
 * folders are root's. */
json_t *reach_read(const struct args *args, struct error *err);
