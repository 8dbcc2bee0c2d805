/* Finding a place in the host's cgroups where this instance may make its own. */
#pragma once

#include "warden/warden.h"

/* On v1 the place is beneath the cgroups that hutch was started in. On v2 under systemd it is a
 * delegated scope, which the warden moves into; without systemd, beneath the present cgroup.
 * A trial leaves that one as it is. Call this with the host's own ids. A failure leaves none. */
int cgroup_roots_prepare(struct cgroup_roots *roots, const char *instance, bool is_trial,
                         struct error *err);

/* Removes those that no sandbox is using. */
void cgroup_roots_tidy(const struct cgroup_roots *roots);
