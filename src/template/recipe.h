/* What a build is told to do, for this folder: where it starts from, its steps, and its start and
 * ready commands. */
#pragma once

#include "template/builder.h"

/* The template that it starts from, or NULL if it starts from an image. */
const char *recipe_template(const json_t *recipe);

/* Refuses at once all that can be seen to be wrong. */
int recipe_check(json_t *recipe, struct error *err);

int recipe_follow(struct builder *builder, struct error *err);
