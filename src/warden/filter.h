/* The seccomp filter that binds the guest and all that it starts. */
#pragma once

#include "warden/warden.h"

/* Compiles it, once, for sandboxes in cgroups of v2 or not. The program is never freed. */
int filter_build(struct sock_fprog *program, bool is_unified, struct error *err);

/* For a sandbox that has a volume: binds this process to a filter against clones and leases. */
int filter_guard_volumes(struct error *err);
