/* Reads E2B's NewSandbox. */
#pragma once

#include "api/request.h"

/* The spec points into req->body. */
int spec_read(const struct request *req, struct sandbox_spec *spec, struct error *err);
