/* What the profile asks of a daemon. The server and `hutch doctor` share it. */
#pragma once

#include "sandbox/profiles/docker/docker.h"

/* Always named, so that the daemon's default cannot change what a sandbox is. */
const char *daemon_runtime(const struct docker_settings *settings);

/* The socket's group: one or none. */
size_t daemon_groups(const struct docker_settings *settings, gid_t groups[1]);

/* Returns the daemon's account of itself. ERROR_UNSUPPORTED if it is Docker, but would give a
 * container less than is asked for, which it does with no more than a warning. */
json_t *daemon_examine(const struct docker_settings *settings, struct error *err);
