/* Reads what a new sandbox is to have mounted: E2B's volumeMounts, and hutch's own hostMounts. */
#pragma once

#include "api/request.h"

/* Fills in `spec->mounts`, which is an empty array. The first folder becomes the working
 * directory. */
int mounts_read(const struct request *req, struct sandbox_spec *spec, struct error *err);

/* The members that describe them. */
json_t *mounts_describe(const json_t *mounts);
