/* A request that is being handled holds a thread, a few descriptors and some memory, so these are
 * rationed by tenant. Requests to sandboxes can last for ever; they leave room for the others. */
#pragma once

#include "api/request.h"

void budget_prepare(const struct api_settings *settings);

/* For a request whose tenant is known. From here on, req->held_body is charged as it is read. */
int budget_admit(struct request *req, struct error *err);

/* Charges for memory that the request holds besides. */
int budget_charge(struct request *req, size_t bytes, struct error *err);

/* For when the request has let go of all that it was charged for, and goes on. */
void budget_refund(struct request *req);

void budget_release(struct request *req);
