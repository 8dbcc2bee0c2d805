/* Reads E2B's NewSandbox. */
#pragma once

#include "api/request.h"
#include "template/template.h"

/* Starts zeroed. The spec points into req->body and into the rest. */
struct order {
    struct sandbox_spec spec;
    struct origin origin;
};

#define auto_order AUTO(order_free)
void order_free(struct order *order);

int spec_read(const struct request *req, struct order *order, struct error *err);

int spec_read_retention(const json_t *body, int64_t *seconds, struct error *err);
