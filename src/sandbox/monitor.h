/* The one thread that watches all sandboxes, for a guest that exits or a deadline that passes. */
#pragma once

#include "sandbox/registry.h"

int monitor_prepare(struct error *err);
int monitor_start(struct error *err);

/* A host that is shutting down kills the guests next, and that is not for us to call a crash. */
void monitor_stop(void);

/* Call these under registry_lock. Closing a sandbox's exit_fd ends the watch on it. */
int monitor_watch(const struct sandbox *box, struct error *err);
void monitor_wake_by(int64_t deadline_ms);
