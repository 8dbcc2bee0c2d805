/* Reads E2B's NewSandbox. */
#pragma once

#include "api/request.h"
#include "sandbox/snapshot.h"

/* The spec points into req->body and into `snapshot`, which starts zeroed. */
int spec_read(const struct request *req, struct sandbox_spec *spec, struct snapshot *snapshot,
              struct error *err);

int spec_read_retention(const json_t *body, int64_t *seconds, struct error *err);
