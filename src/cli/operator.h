/* What the commands for keys, pairs and tenants have in common. Only the operator may use them. */
#pragma once

#include "cli/listing.h"

/* Makes a thing that is named by the operand and belongs to --tenant, or else to a new tenant. */
int operator_create(const struct args *args, const char *path, const json_t *body, json_t **reply,
                    struct error *err);

int operator_list(const struct args *args, const char *path, const struct column *columns,
                  struct error *err);

/* Calls the path that has the operand between `before` and `after`. */
int operator_act(const struct args *args, const char *method, const char *before, const char *after,
                 struct error *err);
