/* Works out whether a request is for the server or for a port of a sandbox. */
#pragma once

#include "api/request.h"

#define ENVD_PORT 49983 /* where SDKs expect a sandbox's commands and files */

/* Sets sandbox_id, port and by_host, from the routing headers or else from a Host like
 * 8000-<id>.<domain>. */
int destination_read(struct request *req, struct error *err);
