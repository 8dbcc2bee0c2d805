/* Reaching a guest that listens on a Unix socket of this host's. */
#pragma once

#include "base/error.h"

/* Returns a new connection. Fails with ERROR_CLOSED if there is no guest. */
int guest_socket_connect(const char *path, struct error *err);
