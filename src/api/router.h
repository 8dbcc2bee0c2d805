/* Finds the route that a request's method and target lead to. */
#pragma once

#include "api/request.h"

/* Sets the request's segments and query, which point into `target`. */
int router_read_target(struct request *req, char *target, struct error *err);

/* Sets req->route. Or else returns NULL, and lists in `allowed` the methods that the path has. */
const struct service *router_find(struct request *req, struct buf *allowed);
