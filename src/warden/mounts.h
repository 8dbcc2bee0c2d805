/* Mounting by descriptor, so that no link in a sandbox's files can redirect a mount
 * (CVE-2025-31133). Attributes are MOUNT_ATTR_ flags. */
#pragma once

#include <stdint.h>
#include <sys/mount.h>

#include "base/error.h"

/* A new file system, as a detached mount. `options` is like "mode=755,volatile". */
int mounts_new(const char *type, unsigned attributes, struct error *err, const char *options, ...)
    PRINTF(4, 5);

/* A detached copy of the mount at `path`, with exactly these attributes among read-only, nosuid,
 * nodev and noexec. Its ids are mapped through `user_namespace` unless that is -1. A file system
 * that cannot do that gives ERROR_UNSUPPORTED. */
int mounts_clone(int dir, const char *path, unsigned attributes, int user_namespace,
                 struct error *err);

/* Attaches a detached mount at a path under `dir` that crosses no link. */
int mounts_attach(int mount, int dir, const char *path, struct error *err);

/* The same where the place is open already, or is -1 with errno set. */
int mounts_attach_at(int mount, int target, const char *name, struct error *err);
