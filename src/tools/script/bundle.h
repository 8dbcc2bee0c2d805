/* Bundles: CommonJS that defines a tool, which reaches the world only through the handles that it
 * is given. */
#pragma once

#include "tools/script/script.h"

#define BUNDLE_MAX (8 * MIB)

/* The result is {artifacts: {default: {kind, descriptor}}}. With `needs_schema`, an input that
 * gives no JSON Schema is a failure. */
int bundle_collect(const struct caller *caller, json_t *source, bool needs_schema,
                   struct outcome *outcome, struct error *err);

/* All but `source` may be NULL or 0. */
struct invocation {
    json_t *source;
    json_t *input;
    json_t *schema;   /* for the input to be checked against */
    json_t *bindings; /* roots that are upstream servers: the name of one, or an array of names */
    json_t *declared; /* roots that the caller answers for, and then db too: {kind, count?} */
    int64_t patience_ms; /* with those */
};

int bundle_invoke(const struct caller *caller, const struct invocation *invocation,
                  struct outcome *outcome, struct error *err);

/* Fails unless each is to servers that the tenant may use. */
int bundle_check_bindings(int64_t tenant, json_t *bindings, struct error *err);
