/* Starting a build from an OCI image, for this folder: one in a registry, or one whose layers have
 * been uploaded. */
#pragma once

#include "template/builder.h"

int from_image_check(json_t *recipe, struct error *err);
int from_image(struct builder *builder, struct error *err);
