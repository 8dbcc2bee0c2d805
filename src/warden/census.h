/* Finding and measuring the processes of a sandbox that has no cgroup, by their pid namespace. */
#pragma once

#include "warden/record.h"

typedef void census_visitor(pid_t process, void *context);

/* Visits the guest too. */
void census_take(const struct record *record, census_visitor *visit, void *context);

/* Adds CPU_US and MEMORY_BYTES to a WARDEN_USAGE frame. */
void census_measure(const struct record *record, struct frame_writer usage);

/* What is tracing a process or a thread, or 0. */
pid_t census_tracer(pid_t task);

/* The fields of a process's or a thread's stat, from its state on. NULL if it has gone. */
char *census_stat(pid_t task, struct buf *text);
