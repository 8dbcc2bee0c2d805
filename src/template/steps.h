/* The steps of a build, for this folder: RUN, COPY, ENV, WORKDIR and USER. */
#pragma once

#include "template/builder.h"

int step_check(const json_t *step, struct error *err);
int step_take(struct builder *builder, const json_t *step, size_t step_count, struct error *err);

/* Each makes what it names if that is missing, and puts it in `config` as the default. */
int step_set_user(struct builder *builder, const char *name, json_t *config, struct error *err);
int step_set_workdir(struct builder *builder, const char *path, json_t *config, struct error *err);
