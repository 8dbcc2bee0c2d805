/* The server's own certificate authority. Only its sandboxes trust it, and its key never leaves the
 * gateway but encrypted, in the store. */
#pragma once

#include "http/transport.h"

/* Loads it, or makes it at the first start. */
int authority_prepare(struct error *err);

/* In PEM. */
const char *authority_certificate(void);

/* Shakes hands with a client as `name`. */
int authority_accept(struct transport *transport, const char *name, struct wait wait,
                     struct error *err);
