/* The process that starts local sandboxes. It is forked before the warden makes any namespace, so
 * what it starts sees the host as any other program of that user's does. */
#pragma once

#include <pwd.h>

#include "wire/channel.h"

/* Forks it. Guests will run as this account, which is taken on only if `changes_user`. */
int launcher_start(const struct passwd *account, bool changes_user, struct error *err);

/* 0 if it was never started. */
pid_t launcher_pid(void);

/* Returns the pid of a new process, which waits at the other end of `child` and exits if that is
 * closed. So it can be noted before it may run. */
pid_t launcher_fork(struct channel *child, struct error *err);

struct launch_plan {
    const char *folder;
    const char *scratch; /* a private directory to make */
    int program;
    int listener;
};

/* Has that process become the guest, and waits until it is ready. */
int launcher_release(struct channel *child, const struct launch_plan *plan, struct error *err);
