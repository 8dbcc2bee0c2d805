/* Agents that another has started with spawn_worker. Each has a thread, and its parent's sandbox.
 * These calls are for the parent's thread. */
#pragma once

#include "agent/agent.h"

#define WORKER_TOOL "spawn_worker"
#define WORKERS_MAX 64

/* Passes on the answers of those that have finished. */
int workers_collect(struct agent *parent, struct error *err);

/* Waits until one has. */
int workers_await(const struct agent *parent, struct error *err);

/* Stops them all, and passes on how each ended. */
int workers_dismiss(struct agent *parent, struct error *err);

/* Says which of those in a journal never answered. */
int workers_recall(struct agent *parent, const json_t *entries, struct error *err);
