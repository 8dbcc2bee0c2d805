/* Sandboxes, from creation to their end. With process.h and files.h, this is all that the layers
 * above know of them.
 *
 * A `struct sandbox *` is a counted reference. It stays valid after the sandbox has ended, and
 * calls on it then fail with ERROR_NOT_RUNNING. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

#define MIN_MEMORY_MB 32
#define MIN_DISK_MB 16

struct sandbox;

struct sandbox_limits {
    int64_t cpus;
    int64_t memory_mb;
    int64_t processes;
    int64_t disk_mb;
};

/* What is asked for. A sandbox keeps a copy. */
struct sandbox_spec {
    int64_t tenant;
    const char *profile;
    const char *template_name;
    const char *layer;
    struct sandbox_limits limits;
    json_t *metadata; /* objects of strings, or NULL */
    json_t *env;
    bool internet_access;
};

/* What never changes. Threads share it, so copy its JSON rather than taking a reference. */
struct sandbox_info {
    char id[24];
    struct sandbox_spec spec;
    int64_t started_ms;
    const char *token; /* whoever has it may run commands and use files */
};

enum sandbox_state {
    SANDBOX_STARTING,
    SANDBOX_RUNNING,
    SANDBOX_ENDED,
};

struct sandbox_status {
    enum sandbox_state state;
    int64_t deadline_ms;
};

void sandbox_release(struct sandbox *box);
DEFINE_RELEASE(release_sandbox, struct sandbox *, sandbox_release)
#define auto_sandbox AUTO(release_sandbox)

struct admission_caps {
    int64_t sandboxes;
    int64_t tenant_sandboxes;
};

/* Adopts the sandboxes that an earlier server left running, sweeps the rest, and starts watching.
 */
int sandboxes_start(const struct admission_caps *caps, struct error *err);

struct sandbox *sandbox_create(const struct sandbox_spec *spec, int64_t lifetime_ms,
                               struct error *err);

/* Another tenant's sandbox is ERROR_NOT_FOUND, exactly as one that never was. */
struct sandbox *sandbox_find(int64_t tenant, const char *id, struct error *err);

/* For a request that will prove its right to the sandbox with a token, and has no tenant. */
struct sandbox *sandbox_find_unchecked(const char *id, struct error *err);

const struct sandbox_info *sandbox_info(const struct sandbox *box);
struct sandbox_status sandbox_status(const struct sandbox *box);

int sandbox_set_deadline(struct sandbox *box, int64_t deadline_ms, struct error *err);

/* The same, unless the deadline is later already. */
int sandbox_extend(struct sandbox *box, int64_t deadline_ms, struct error *err);

/* Its processes have been killed when this returns. What it held is freed soon after. */
int sandbox_kill(struct sandbox *box, struct error *err);

#define ANY_TENANT (-1)

struct sandbox_search {
    int64_t tenant;
    bool oldest_first;
    size_t limit;

    /* Called under a lock, so it must be quick and may use only what it is given. */
    bool (*wants)(const struct sandbox_info *info, struct sandbox_status status,
                  const void *context);
    const void *context;
};

struct sandbox_list {
    struct sandbox **items;
    size_t count;
};

#define auto_sandbox_list AUTO(sandbox_list_free)

/* In the order of started_ms, then of id. */
int sandbox_search(const struct sandbox_search *search, struct sandbox_list *found,
                   struct error *err);
void sandbox_list_free(struct sandbox_list *list);
