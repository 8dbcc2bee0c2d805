/* A profile is a way of isolating sandboxes. Each runs the same guest. An id names a disk, and the
 * sandbox that runs on it if one does. */
#pragma once

#include "sandbox/sandbox.h"
#include "wire/capture.h"

/* What is found of one when the server starts. */
struct trace {
    const char *id;
    int exit_fd; /* as start() returns it, for the visitor to own; or -1 if there is no guest */
    bool frozen;
    bool has_disk;
    bool this_boot; /* it was started since the host was */
};

struct usage {
    int64_t cpu_us; /* since it last started */
    int64_t memory_bytes;
    int64_t cache_bytes;
    int64_t disk_bytes;
    bool guest_ran_out_of_memory;
};

typedef int survey_visitor(const struct trace *trace, const void *context, struct error *err);

struct profile {
    const char *name;
    bool disk_needs_watching; /* it cannot enforce the limit on disk itself */
    bool has_network;

    /* Returns a descriptor that becomes readable when the guest has exited. After a failure, stop()
     * or remove() is called. `capture` starts as NO_CAPTURE, and stays so if there is no network.
     */
    int (*start)(const struct sandbox_info *info, bool has_disk, struct capture *capture,
                 struct error *err);

    /* For one that has been adopted. */
    int (*recapture)(const char *id, struct capture *capture, struct error *err);

    /* Returns a new connection to the guest. */
    int (*connect)(const char *id, struct error *err);

    /* The first two put its files on disk. */
    int (*freeze)(const char *id, struct error *err);
    int (*stop)(const char *id, struct error *err);
    int (*thaw)(const char *id, struct error *err);

    /* Makes a disk that holds another's files as they were at one moment. */
    int (*copy)(const char *source, const char *target, bool durably, struct error *err);

    /* Makes an empty disk, which is on disk when this returns. */
    int (*make_volume)(const char *id, struct error *err);

    /* See skills.h. */
    int (*protect_skills)(const char *id, bool read_only, struct error *err);

    /* Kills a sandbox, and removes all trace of it in the background. */
    int (*remove)(const char *id, struct error *err);

    int (*measure)(const char *id, struct usage *usage, struct error *err);
    int (*survey)(survey_visitor *visit, const void *context, struct error *err);
};

/* Makes a profile available. Call it before sandboxes_start. */
void profile_add(const struct profile *profile);

/* The nth that is available, or NULL. The first is the default. */
const struct profile *profile_at(size_t index);

/* NULL names the default. */
const struct profile *profile_find(const char *name, struct error *err);
