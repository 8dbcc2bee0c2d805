/* The docker profile: each sandbox is a container, whose first process is the guest. */
#pragma once

#include <jansson.h>
#include <sys/un.h>

#include "base/error.h"

struct docker_settings {
    char socket[sizeof((struct sockaddr_un){0}.sun_path)]; /* empty leaves the profile off */
    char group[64];
    char runtime[64];
    json_t *images; /* objects with a "template" and an "image"; or NULL */
    int64_t pull;
    int64_t allow_unpinned;
};

int docker_check_image(json_t *entry, struct error *err);
int docker_check_settings(const struct docker_settings *settings, struct error *err);

/* Call this before root is given up. The settings must last. */
int docker_prepare(const struct docker_settings *settings, bool network, struct error *err);

/* The groups that the gateway must keep, to reach the socket: one or none. */
size_t docker_groups(gid_t groups[1]);

/* Adds the profile if it is on. Call it in the directory data/, before sandboxes_start. */
int docker_start(struct error *err);
