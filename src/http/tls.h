/* The server's certificate, and the handshake. */
#pragma once

#include "http/transport.h"

/* Both are PEM. Connections that are open keep the earlier ones, and after a failure so do new
 * ones. */
int tls_load(const struct buf *chain, const struct buf *key, struct error *err);

/* Does nothing unless a certificate is loaded. Then it shakes hands with a client that starts to,
 * and fails with ERROR_FORBIDDEN for one that speaks plain HTTP from another machine. */
int tls_accept(struct transport *transport, struct wait wait, struct error *err);
