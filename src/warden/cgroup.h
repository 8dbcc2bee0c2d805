/* One sandbox's cgroups.
 *
 * The limits on memory and processes bind the workload. The guest has a small memory limit of its
 * own, so that it outlives whatever the workload does. The two share the limit on CPU. */
#pragma once

#include "warden/warden.h"

#define GUEST_PROCESSES 64

/* Descriptors, each -1 where this version of cgroups has no use for it. */
struct cgroup_handles {
    /* How the guest gets into its cgroups: born there on v2, by writing "0" to these on v1. */
    int guest_dir;
    int guest_join[CONTROLLER_COUNT];

    /* What the guest is given, to put its children under the limits and to watch them. */
    int work_dir;
    int work_join[CONTROLLER_COUNT];
    int process_count;
    int memory_events;
};

/* `owner` is the host's id for root in the sandbox. The handles last until the worker exits. */
int cgroup_create(const struct warden *warden, const char *id, const struct limits *limits,
                  uid_t owner, struct cgroup_handles *handles, struct error *err);

/* This is apart because the kernel visits every cgroup on the host to do it, and so it is best done
 * while the guest is starting. */
int cgroup_limit_cpu(const struct cgroup_roots *roots, const char *id, int64_t cpus,
                     struct error *err);

/* Opens the directory of one of them. Fails with errno. */
int cgroup_open(const struct cgroup_roots *roots, enum controller controller, const char *id,
                const char *suffix);

/* Moves the calling process, which has one thread, through those of `join` that are open. */
int cgroup_join(const int join[CONTROLLER_COUNT], struct error *err);

/* Waits for them to empty and removes them. Success means that no process is left. */
int cgroup_remove(const struct cgroup_roots *roots, const char *id, struct error *err);
