/* Each request that is being handled holds a thread and a few descriptors, so they are rationed.
 * Requests to sandboxes can last for ever; they leave room for those that manage sandboxes. */
#pragma once

#include <sys/queue.h>

#include "api/request.h"

struct share {
    struct usage *usage;
    bool to_sandbox;
};

#define auto_share AUTO(budget_return)

int budget_take(const struct request *req, struct share *share, struct error *err);
void budget_return(struct share *share);
