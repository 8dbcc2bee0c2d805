/* Templates: what a new sandbox's files start as. Each is built in, or is one of a tenant's
 * snapshots. */
#pragma once

#include "sandbox/snapshot.h"
#include "template/builtin.h"

/* Fills in a spec's template, layer and source. From a snapshot it also takes the limits and the
 * variables, and then points into `snapshot`, which starts zeroed. A built-in template that has yet
 * to be built gives ERROR_UNAVAILABLE, and its build begins. */
int template_apply(const char *name, struct sandbox_spec *spec, struct snapshot *snapshot,
                   struct error *err);
