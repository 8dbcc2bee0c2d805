/* The operator's images, which are this profile's templates. */
#pragma once

#include "sandbox/profiles/docker/docker.h"
#include "sandbox/sandbox.h"

int docker_images_check(const struct docker_settings *settings, struct error *err);

/* The spec's layer becomes the image's id. */
int docker_images_apply(const struct docker_settings *settings, const char *template_name,
                        struct sandbox_spec *spec, struct error *err);
