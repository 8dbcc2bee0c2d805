/* Changes of state, for the rest of this folder. */
#pragma once

#include "sandbox/registry.h"

/* Ends a sandbox whose `changing` is held. A reason is logged, for an end that nobody asked for. */
int lifecycle_end(struct sandbox *box, const char *reason, struct error *err);

/* The same, in any state. If the profile fails, this is called again later. */
int lifecycle_discard(struct sandbox *box, struct error *err);
