/* The operator's settings for the agents' tools. */
#pragma once

#include "sandbox/sandbox.h"
#include "store/s3.h"

struct tools_settings {
    int64_t idle_s;
    int64_t background_s; /* how long after its last call a background process keeps a sandbox */
    int64_t quota_mb;     /* of artifacts, for each tenant */
    int64_t file_mb;
    int64_t kept_s; /* a version that has been replaced or deleted */
    struct s3_settings s3;
    struct {
        int64_t memory_mb;
        int64_t timeout_s;  /* for a script that asks for none */
        int64_t deadline_s; /* whatever it asks, and however many calls it has out */
        int64_t calls;
        int64_t at_once;
    } js;
    char skills_registry[300]; /* a URL, or empty */
    char skills_network[64];

    /* These follow from the server's other settings. */
    struct sandbox_limits limits;
    int64_t max_lifetime_s;
    const char *url; /* that links start with */
    const char *preview_scheme;
    char preview_domain[300]; /* perhaps with a port */
};

/* For this folder. */
extern const struct tools_settings *tools_settings;
