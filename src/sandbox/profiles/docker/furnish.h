/* Fitting a new container's files to its one user, which nothing inside has the power to do. */
#pragma once

#include "sandbox/profiles/docker/folders.h"

/* Names the user, and gives it its directories and the files that list certificate authorities.
 * Call it before the container has ever run, while those files are the operator's image alone. */
int docker_furnish(const struct sandbox_info *info, const struct lending *lending,
                   struct error *err);
