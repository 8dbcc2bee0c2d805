/* Carries a connection request by request, so that each one's Host is checked and its rule
 * applied. */
#pragma once

#include "egress/inspect.h"

int requests_carry_plain(const struct passage *passage, struct error *err);

/* Poses as `name` to the sandbox. Nothing is sent on until the server has proved to be that. */
int requests_carry_tls(const struct passage *passage, const char *name, struct error *err);
