/* ${env:NAME}, which keeps credentials out of the file. */
#pragma once

#include "base/error.h"

#include <jansson.h>

/* Changes every string in `value`. A name that is not set gives nothing. What it puts in is added
 * to `secrets`, unless that is an absolute path. */
int expand_variables(json_t *value, json_t *secrets, struct error *err);
