/* Works out whether a request is for the server or for a port of a sandbox. */
#pragma once

#include "api/request.h"

/* Sets sandbox_id, port and by_host, from the routing headers or else from a Host like
 * 8000-<id>.<domain>. */
int destination_read(struct request *req, struct error *err);
