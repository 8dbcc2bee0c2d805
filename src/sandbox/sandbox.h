/* Sandboxes, from creation to their end. The layers above know them only through this and the other
 * headers here that do not say "for this folder".
 *
 * A `struct sandbox *` is a counted reference. It stays valid after the sandbox has ended, and
 * calls on it then fail with ERROR_NOT_RUNNING. One that needs it running gives ERROR_EXISTS if it
 * is paused. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

#define MIN_MEMORY_MB 32
#define MIN_DISK_MB 16
#define SANDBOX_ID_SIZE 24
#define DEFAULT_USER "user"
#define ENVD_PORT 49983 /* where SDKs expect a sandbox's commands and files */

struct policy;
struct sandbox;

enum sandbox_state {
    SANDBOX_STARTING,
    SANDBOX_RUNNING,
    SANDBOX_FROZEN,  /* paused, with its processes */
    SANDBOX_STOPPED, /* paused, with only its files */
    SANDBOX_ENDED,
};

/* The server makes all but the first for its own work. They have no row and no log, and no lookup
 * finds them. */
enum sandbox_role {
    ROLE_TENANT,
    ROLE_BUILD,
    ROLE_VOLUME,
    ROLE_UPSTREAM,
};

struct sandbox_limits {
    int64_t cpus;
    int64_t memory_mb;
    int64_t processes;
    int64_t disk_mb;
};

/* What is asked for. A sandbox keeps a copy. */
struct sandbox_spec {
    int64_t tenant;
    enum sandbox_role role;
    const char *profile;
    const char *template_name;
    const char *alias;         /* the template's name, where `template_name` is an id; or NULL */
    const char *root_template; /* from a snapshot, the name of that one's template; or NULL */
    const char *maker;         /* the id of the key that made it, or NULL */
    const char *layer;
    const char *image; /* or NULL, as each of the next four may be */
    const char *user;  /* the defaults for its commands */
    const char *workdir;
    const char *start_command;
    const char *ready_command;
    int64_t uid; /* of its user */
    int64_t gid;
    struct sandbox_limits limits;
    json_t *metadata; /* objects of strings, or NULL */
    json_t *env;
    json_t *workspace; /* the label that the tools know it by, or NULL. No copy has it */
    json_t *mounts;    /* see mount.h; or NULL */

    int64_t lifetime_s;
    enum sandbox_state at_deadline; /* ended, frozen or stopped */
    bool wakes_on_traffic;
    bool private_traffic;  /* its ports need its traffic token */
    const char *host_mask; /* the Host that its servers see, or NULL */

    /* These matter only as it is made. */
    const char *source_disk; /* a sandbox or a snapshot to start as a copy of, or NULL */
    int64_t retention_s;
    struct policy *policy; /* NULL allows everything */
};

/* What never changes. Threads share it, so copy its JSON rather than taking a reference. */
struct sandbox_info {
    char id[SANDBOX_ID_SIZE];
    struct sandbox_spec spec;
    int64_t started_ms;
    const char *token; /* whoever has it may run commands and use files */
    const char *traffic_token;
};

struct sandbox_status {
    enum sandbox_state state;
    int64_t deadline_ms; /* while it is paused, when it is to be deleted, or NEVER */
    int64_t paused_ms;
    int64_t retention_s; /* how long it may stay paused; 0 is for ever */
};

static inline bool state_is_paused(enum sandbox_state state)
{
    return state == SANDBOX_FROZEN || state == SANDBOX_STOPPED;
}

struct sandbox *sandbox_retain(struct sandbox *box);
void sandbox_release(struct sandbox *box);
DEFINE_RELEASE(release_sandbox, struct sandbox *, sandbox_release)
#define auto_sandbox AUTO(release_sandbox)

/* Those on sandboxes and memory count what is running or frozen. Those on disks count every
 * sandbox, snapshot, volume and image. Sizes are sums of limits, but for images. */
struct admission_caps {
    int64_t sandboxes;
    int64_t memory_mb;
    int64_t free_memory_mb; /* that the host must have left */
    int64_t tenant_sandboxes;
    int64_t tenant_memory_mb;
    int64_t tenant_disks;
    int64_t tenant_disk_mb;
    int64_t connections; /* outbound, from each */
    int64_t all_connections;
    int64_t spares; /* made ahead, which count toward none of these */
};

/* Adopts what an earlier server left, sweeps the rest, and starts watching. */
int sandboxes_start(const struct admission_caps *caps, struct error *err);

/* Removes the spares, and saves the last lines of the logs. Nothing else needs saving. */
void sandboxes_stop(void);

/* This and a resume return once the sandbox is ready, as its template defines that. */
struct sandbox *sandbox_create(const struct sandbox_spec *spec, struct error *err);

/* Another tenant's sandbox is ERROR_NOT_FOUND, exactly as one that never was. */
struct sandbox *sandbox_find(int64_t tenant, const char *id, struct error *err);
void sandbox_not_found(const char *id, struct error *err);

/* For a request that will prove its right to the sandbox with a token, and has no tenant. */
struct sandbox *sandbox_find_unchecked(const char *id, struct error *err);

const struct sandbox_info *sandbox_info(const struct sandbox *box);
struct sandbox_status sandbox_status(const struct sandbox *box);

int sandbox_set_deadline(struct sandbox *box, int64_t deadline_ms, struct error *err);

/* If it is paused, the time counts from now. */
int sandbox_set_retention(struct sandbox *box, int64_t retention_s, struct error *err);

/* `state` is frozen or stopped. Its files are on disk when this returns. */
int sandbox_pause(struct sandbox *box, enum sandbox_state state, struct error *err);

/* Has it run until the deadline at least. Returns 1 if that meant resuming it, else 0. With
 * `afresh`, a frozen one loses its processes. */
int sandbox_resume(struct sandbox *box, int64_t deadline_ms, bool afresh, struct error *err);

/* For traffic that has come for it: succeeds if it is running, or is frozen
 * and wakes on traffic. */
int sandbox_wake(struct sandbox *box, struct error *err);

/* Its processes have been killed when this returns. What it held is freed soon after. */
int sandbox_kill(struct sandbox *box, struct error *err);

/* The same, for one that nobody has been using. */
int sandbox_end_idle(struct sandbox *box, struct error *err);

/* `hook` is called before a sandbox that has a workspace is ended at its deadline. While it fails,
 * that is put off. Set it before sandboxes_start. */
void sandboxes_before_expiry(int (*hook)(struct sandbox *box, struct error *err));

#define ANY_TENANT (-1)

struct sandbox_search {
    int64_t tenant;
    bool oldest_first;
    size_t limit;

    /* Called under a lock, so it must be quick and may use only what it is given. */
    bool (*wants)(const struct sandbox_info *info, struct sandbox_status status,
                  const void *context);
    const void *context;
    bool unseen_too; /* for this folder: those that are starting, ended or the server's own */

    /* Those of each pair of metadata that `wants` requires. It is then asked about few others. */
    uint64_t pair_bits;
};

uint64_t sandbox_pair_bits(const char *name, const char *value);

#define EVERY_SANDBOX (&(struct sandbox_search){.tenant = ANY_TENANT, .limit = SIZE_MAX})

struct sandbox_list {
    struct sandbox **items;
    size_t count;
};

#define auto_sandbox_list AUTO(sandbox_list_free)

/* In the order of started_ms, then of id. */
int sandbox_search(const struct sandbox_search *search, struct sandbox_list *found,
                   struct error *err);
void sandbox_list_free(struct sandbox_list *list);
