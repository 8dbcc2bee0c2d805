/* Starting the guest's children under the sandbox's limits, which the guest itself is outside. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Descriptors from the warden, each -1 if it gave none. */
struct workload {
    int cgroup;  /* on cgroup v2, the directory to start children in */
    int join[3]; /* otherwise, or when that is full, each child writes "0" to these */
    int memory_events;
    int process_count;
    int64_t process_limit;
    bool plain_modes; /* see modes.h */
    bool is_plain;    /* it has no cgroups, and whoever started the guest has set any limits */
};

enum workload_kind {
    WORKLOAD_JOB, /* it goes on running the guest's own code */
    WORKLOAD_COMMAND,
};

int workload_init(const struct workload *workload, struct error *err);

/* Like fork(). The child is under the limits, has lost the guest's extra powers, and holds no
 * descriptor but those in `keep`. */
pid_t workload_fork(enum workload_kind kind, const int *keep, size_t keep_count, struct error *err);

bool workload_is_plain(void);

int64_t workload_process_count(void);

/* How many processes the kernel has killed so far to keep to the memory limit. */
int64_t workload_oom_kills(void);
