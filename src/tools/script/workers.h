/* The confined processes that scripts run in. A few are made ahead, and each is used once. */
#pragma once

#include "wire/channel.h"

/* Finds hutch-js. Call it as root, since the gateway's user may have no way to its folder. */
int workers_prepare(struct error *err);

int workers_start(struct error *err);

/* The rest is for this folder. */

struct worker {
    struct channel channel;
    int process; /* a pidfd */
};

#define WORKER ((struct worker){CHANNEL(-1), -1})

int worker_take(struct worker *worker, struct error *err);

/* Kills it, and has another made. */
void worker_dismiss(struct worker *worker);
