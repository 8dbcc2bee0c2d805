/* The name server that a sandbox sees, at any address. Under a list, a name that is not allowed is
 * answered here, and so carries nothing out. */
#pragma once

#include "egress/link.h"

/* Reads a datagram, and answers it now or from a thread. */
void lookup_take_query(struct uplink *link);

/* Answers the questions that come over a TCP connection, until it ends. */
void lookup_serve_stream(struct uplink *link, int client);
