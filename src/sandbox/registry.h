/* The sandboxes that exist, for the rest of this folder. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "sandbox/admission.h"
#include "sandbox/metrics.h"
#include "sandbox/profile.h"

struct sandbox {
    struct sandbox_info info;
    const struct profile *profile;
    json_t *settings; /* these two own what `info` points to */
    json_t *secrets;
    atomic_int references;
    int64_t volume_excess; /* in MiB, or -1 until it is known: for the thread in metrics.c alone */

    /* Held throughout a change of state, and so across calls on the store and the profile. */
    pthread_mutex_t changing;
    struct grant grants[NEED_COUNT];
    struct uplink *uplink; /* while it has a guest and a network */

    /* To write these takes `changing` and registry_lock, in that order. To read them, either. */
    struct sandbox_status status;
    int exit_fd;
    struct policy *policy;

    /* Under registry_lock. */
    bool exit_noticed;
    bool attended; /* by one of the monitor's threads */
    struct gauge gauge;
    LIST_HEAD(, tether) tethers;
};

extern pthread_mutex_t registry_lock;

/* The registry holds a reference of its own. Call both under registry_lock. A sandbox is in it,
 * unseen, while it starts, and from its end until its profile has removed it. */
int registry_add(struct sandbox *box, struct error *err);
void registry_remove(struct sandbox *box);

/* Counting from the oldest, or NULL beyond the newest. Under registry_lock. */
struct sandbox *registry_at(size_t index);

int sandbox_not_running(struct error *err);
