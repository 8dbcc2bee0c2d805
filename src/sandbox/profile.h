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
    bool lacks_cgroup; /* whatever this server has: an earlier one may have started it */
};

typedef int survey_visitor(const struct trace *trace, const void *context, struct error *err);

/* What not every profile can do. Asking for one that it lacks is refused, with the reason. */
enum feature {
    FEATURE_PAUSE = 1 << 0,
    FEATURE_STOP = 1 << 1,
    FEATURE_COPY = 1 << 2,
    FEATURE_TEMPLATES = 1 << 3,
    FEATURE_VOLUMES = 1 << 4,
    FEATURE_FOLDERS = 1 << 5,
    FEATURE_POLICY = 1 << 6,
    FEATURE_SECRETS = 1 << 7,
    FEATURE_SKILLS = 1 << 8,
    FEATURE_LIMITS = 1 << 9,
    FEATURE_METRICS = 1 << 10,
    FEATURE_USERS = 1 << 11,
    EVERY_FEATURE = (1 << 12) - 1,
};

struct feature_name {
    enum feature feature;
    const char *name; /* in the API */
    const char *verb; /* completes "it cannot" */
};

/* To the first that is empty. */
extern const struct feature_name feature_names[];

/* A function that only a feature needs is NULL without it. */
struct profile {
    const char *name;
    const char *label;
    const char *description;
    unsigned features;
    bool is_remote;
    bool needs_operator;
    bool lacks_isolation;       /* its sandboxes' files, processes and network are the host's own */
    bool disk_needs_watching;   /* it cannot enforce the limit on disk itself */
    bool memory_needs_watching; /* nor that on memory. Only with the above */
    bool has_network;
    json_t *weaknesses; /* sentences on where this host gives less than the profile can; or NULL */

    /* Fails if it cannot make sandboxes just now. NULL if it always can. */
    int (*probe)(struct error *err);

    /* Fails if the tenant may not use it. NULL if all may. */
    int (*check_tenant)(int64_t tenant, struct error *err);

    /* Fills in a spec from the name of one of its own templates. NULL if it uses hutch's. */
    int (*apply_template)(const char *name, struct sandbox_spec *spec, struct error *err);

    /* Refuses what else it cannot honour, beyond its features. May be NULL. */
    int (*check_spec)(const struct sandbox_spec *spec, struct error *err);

    /* Returns a descriptor that becomes readable when the guest has exited. After a failure, stop()
     * or remove() is called. `capture` starts as NO_CAPTURE, and stays so with no network. */
    int (*start)(const struct sandbox_info *info, bool has_disk, struct capture *capture,
                 struct error *err);

    /* Fails if start() would now refuse a new sandbox for want of storage. A profile that has this
     * gets spares, so for a sandbox with no mounts its start() must heed only the layer, the image
     * and the limits. */
    int (*check_room)(struct error *err);

    /* For one that is new, what its template turned out to give it: any of "user", "uid", "gid",
     * "workdir", "limits" and "env". NULL if apply_template knows all that. */
    json_t *(*ask_defaults)(const char *id, struct error *err);

    /* NULL unless it enforces policies itself. The first is in the spec that start() is given. */
    int (*set_policy)(const char *id, const struct policy *policy, struct error *err);

    /* For one that has been adopted. NULL if it captures nothing. */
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

/* False of a name that is unknown. */
bool profile_lacks_isolation(const char *name);

/* Each of these fails with ERROR_INVALID, and says why. */
int profile_check_works(const struct profile *profile, struct error *err);
int profile_require(const struct profile *profile, unsigned features, struct error *err);
int profile_check_spec(const struct profile *profile, const struct sandbox_spec *spec,
                       struct error *err);

/* For this folder. One whose survey has yet to succeed does not work. */
void profile_set_awaited(const struct profile *profile, bool is_awaited);
