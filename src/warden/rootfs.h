/* What a sandbox sees as its file system, beyond its own disk. */
#pragma once

#include "warden/warden.h"

/* Detached mounts, made while the disk is still on its way. */
struct kernel_mounts {
    bool borrows_devices; /* from the host, as only its root can make any. The caller sets this */
    int proc;
    int sys;
    int dev;
    int pts;
    int mqueue;
};

/* Call this in the sandbox's pid, network and IPC namespaces. */
int rootfs_prepare(uid_t first_id, const struct limits *limits, struct kernel_mounts *mounts,
                   struct error *err);

/* Attaches `root`, so that things can be mounted in it. */
int rootfs_attach(int root, struct error *err);

/* Makes `root` the root of the calling process's mount namespace, and lets go of the host's. */
int rootfs_enter(int root, const struct kernel_mounts *mounts, struct error *err);
