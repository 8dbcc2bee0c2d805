/* Checks that a request has what its route's access asks for, and fills in who is asking. */
#pragma once

#include "api/request.h"

int access_check(struct request *req, struct error *err);

/* Then, that its key has the route's right. */
int access_check_right(struct request *req, struct error *err);
