/* A profile is a way of isolating sandboxes. Each runs the same guest. */
#pragma once

#include "sandbox/sandbox.h"

/* `exit_fd` is as start() returns it, or -1 for a sandbox that is not running. */
typedef int survey_visitor(const char *id, int exit_fd, void *context, struct error *err);

struct profile {
    const char *name;

    /* Returns a descriptor that becomes readable when the guest has exited. After a failure,
     * remove() is called. */
    int (*start)(const struct sandbox_info *info, struct error *err);

    /* Returns a new connection to the guest. */
    int (*connect)(const char *id, struct error *err);

    /* Kills a sandbox, and removes all trace of it in the background. */
    int (*remove)(const char *id, struct error *err);

    /* Visits every sandbox that has left a trace. The visitor owns `exit_fd`. */
    int (*survey)(survey_visitor *visit, void *context, struct error *err);

    /* For a profile that cannot enforce the limit on disk itself. Else NULL. */
    int (*measure_disk)(const char *id, int64_t *used_mb, struct error *err);
};

/* Makes a profile available. Call it before sandboxes_start. */
void profile_add(const struct profile *profile);

/* The nth that is available, or NULL. The first is the default. */
const struct profile *profile_at(size_t index);

/* NULL names the default. */
const struct profile *profile_find(const char *name, struct error *err);
