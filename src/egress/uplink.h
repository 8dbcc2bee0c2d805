/* A running sandbox's way out: the gateway's end of wire/capture.h. An idle one holds no thread. */
#pragma once

#include "egress/policy.h"
#include "wire/capture.h"

struct uplink;

struct uplink_settings {
    int64_t per_sandbox; /* connections */
    int64_t for_all;
    /* Takes a line for the log of a sandbox. It must not block. */
    void (*report)(const char *sandbox, const char *line);
};

/* Starts the one thread that watches them all. */
int uplinks_start(const struct uplink_settings *settings, struct error *err);

/* Takes the sockets, leaving NO_CAPTURE. */
struct uplink *uplink_open(struct capture *capture, int64_t tenant, const char *sandbox,
                           struct policy *policy, struct error *err);

/* Connections that the new policy would not allow as they are have been reset when this returns. */
void uplink_set_policy(struct uplink *link, struct policy *policy);

/* Resets all of its connections. */
void uplink_cut(struct uplink *link);

void uplink_close(struct uplink *link);
