/* TLS to other servers, whose certificates must come from an authority that the host trusts or that
 * the operator has added. */
#pragma once

#include "http/transport.h"

/* Reads network.ca_certificates. Call it before there are threads. */
int trust_add(const char *path, struct error *err);

/* Those, in PEM. It is empty if there are none. */
const char *trust_added(void);

/* Shakes hands, and fails with ERROR_UNAUTHENTICATED unless the server proves to be `name`, which
 * may be an address. */
int trust_connect(struct transport *transport, const char *name, struct wait wait,
                  struct error *err);
