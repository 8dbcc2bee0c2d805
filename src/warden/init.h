/* A sandbox's first process, from its birth as the host's root until it becomes the guest.
 *
 * Its mount, pid, network, IPC and UTS namespaces are made first and so belong to the host's user
 * namespace. It joins the sandbox's own last, and root in there has no power over any of them. */
#pragma once

#include "warden/cgroup.h"
#include "warden/rootless.h"
#include "warden/share.h"

struct init_plan {
    uid_t first_id;
    struct limits limits;
    struct stand_in stand_in;
    bool has_disk;
    struct cgroup_handles cgroups;
    int program; /* the guest */
    int listener;
    struct shares shares;
    int networked; /* a socket, through which it sends its network namespace once it has one */
};

/* Starts it. Through `*link` it then expects descriptors: the user namespace, the root mount, and
 * one for each of its shares. It answers FRAME_DONE as the guest or FRAME_ERROR. It exits if the
 * link closes first. */
pid_t init_start(const struct warden *warden, const struct init_plan *plan, int *link,
                 struct error *err);
