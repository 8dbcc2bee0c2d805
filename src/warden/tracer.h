/* Freezing a sandbox that has no cgroup. A process of its own holds each thread in a ptrace stop,
 * which, unlike SIGSTOP's, no parent sees and no SIGCONT ends. It outlives the server, and its
 * death lets them all go on. */
#pragma once

#include "warden/record.h"

/* As in freezer.h. */
int tracer_freeze(const struct record *record, struct error *err);
int tracer_thaw(const struct record *record, struct error *err);
bool tracer_is_frozen(const struct record *record);
