/* The templates that every tenant has, which the server builds for itself, once. */
#pragma once

#include "sandbox/sandbox.h"

#define BASE_TEMPLATE "base"
#define INTERPRETER_TEMPLATE "code-interpreter-v1"

struct builtin;

/* Notes which of them an earlier server has made. */
void builtins_find(void);

/* Makes the base template if this is the first start, showing progress in the log. */
int builtins_prepare(struct error *err);

/* Fails with ERROR_UNAVAILABLE until that is done. */
int builtins_check_base(struct error *err);

/* NULL if none has that name, with or without the default tag. */
struct builtin *builtin_named(const char *name);

/* Starts building it in the background, unless it is built or being built. */
int builtin_build(struct builtin *builtin, struct error *err);

bool builtin_is_building(const struct builtin *builtin);

/* Fails, with the reason if its last build did, unless it is built. */
int builtin_check_built(const struct builtin *builtin, struct error *err);

/* {name, status, log, error?}, where the status is absent, building, ready or failed. */
json_t *builtin_describe(const struct builtin *builtin);

/* As template_apply. */
int builtin_apply(struct builtin *builtin, struct sandbox_spec *spec, struct error *err);
