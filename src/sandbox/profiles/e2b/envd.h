/* What is done through the service's own agent in a sandbox, before our guest takes over. */
#pragma once

#include "sandbox/profiles/e2b/service.h"

/* Reads the guest's program. */
int envd_prepare(struct error *err);

/* Uploads the guest and starts it. Returns 1, or 0 if something has its port already. */
int envd_start_guest(const struct remote *remote, const char *token, const char *proof,
                     struct error *err);

/* The user, working directory and variables that its template gives a command, in the form of
 * a profile's ask_defaults. */
json_t *envd_ask_defaults(const struct remote *remote, struct error *err);
