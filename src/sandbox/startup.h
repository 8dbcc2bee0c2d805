/* What happens in a sandbox after each boot, before it is handed over: its template's start command
 * is run, and its ready command is tried until it passes. */
#pragma once

#include "sandbox/process.h"

/* `listener` may be NULL. Fails if the start command does, or if it is not ready in time. */
int startup_run(struct sandbox *box, int64_t patience_ms, const struct process_listener *listener,
                struct error *err);

/* For this folder. Does all that to several at once, after having each trust what it must. What
 * goes wrong goes in their logs. Some may be NULL. */
void startup_settle(struct sandbox *const *boxes, size_t count);
