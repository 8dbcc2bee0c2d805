/* Connections to the ports that programs in a sandbox listen on. */
#pragma once

#include "sandbox/operation.h"

/* Returns a socket that carries bare bytes, and is the operation's to close. The caller must speak
 * first. Fails with ERROR_NOT_FOUND if nothing is listening. */
int port_connect(struct operation *op, int port, struct error *err);
