/* What the warden works out once, at start, for all of its workers.
 *
 * It has a mount namespace of its own, and the state directory as its working directory. Every
 * relative path in this program starts there, which stays true in each namespace copied from it:
 *
 *     records/<id>        what is needed to find or remove a sandbox
 *     sockets/<id>.sock   where its guest listens
 *     disks/<id>/         its writable layer; the pool is mounted on disks/
 *     layers/<name>/      read-only root file systems
 *     mnt/                empty directories to mount on
 *     owners/             without root, the ids that own sandboxes' user namespaces
 */
#pragma once

#include <limits.h>
#include <linux/filter.h>
#include <stdarg.h>

#include "wire/channel.h"
#include "wire/warden.h"

#define RANGE_SIZE 65536    /* host ids that each sandbox has */
#define ROOTLESS_FIRST_ID 1 /* without root, where every sandbox's start: see rootless.h */
#define SHARED_DIR "/run/hutch"

enum controller {
    CONTROLLER_MEMORY,
    CONTROLLER_PIDS,
    CONTROLLER_CPU,
    CONTROLLER_CPUACCT,
    CONTROLLER_FREEZER,
    CONTROLLER_COUNT,
};

/* The cgroups that sandboxes are made in: on v1 one for each controller, on v2 only the first.
 * Without root there may be none. */
struct cgroup_roots {
    bool unified;
    bool limits_cpu; /* a user may have been given the other controllers and not that */
    char paths[CONTROLLER_COUNT][512];
};

static inline bool cgroups_exist(const struct cgroup_roots *roots)
{
    return roots->paths[0][0] != '\0';
}

struct limits {
    int64_t cpus;
    int64_t memory_mb;
    int64_t processes;
    int64_t disk_mb;
};

struct warden {
    char instance[40]; /* tells this state directory from any other, a copy of it included */
    char boot_id[40];
    bool is_rootless;
    uid_t stored_root;   /* the id that files of a sandbox's root have in layers and on disks */
    char home[PATH_MAX]; /* without root, the user's */
    struct cgroup_roots cgroups;
    enum storage_driver driver;
    int64_t reserve_mb;
    int64_t pool_mb; /* 0 without a pool */
    char pool_uuid[40];
    int guest_program; /* a sealed memfd */
    struct sock_fprog filter;
    char tls_chain[PATH_MAX];
    char tls_key[PATH_MAX];
    bool has_network;
    bool has_roots;
    struct buf roots; /* mounts.roots, each with a NUL after it */
};

/* A path made from a name that warden_name_valid has passed. */
struct short_path {
    char text[128];
};

static inline PRINTF(2, 3) const char *short_path(struct short_path *path, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(path->text, sizeof path->text, format, args);
    va_end(args);
    return path->text;
}

/* It lasts until the end of the block. */
#define SHORT_PATH(...) short_path(&(struct short_path){0}, __VA_ARGS__)

/* Carries out one request, in a worker process of its own, adding frames to `gateway->out`. */
typedef int request_handler(const struct warden *warden, const struct frame *request,
                            struct channel *gateway, struct error *err);

static inline const char *request_name(const struct frame *request, int tag, struct error *err)
{
    const char *name = frame_str(request, tag);
    if (warden_name_valid(name))
        return name;
    error_fill(err, ERROR_INTERNAL, "the warden was sent a malformed name");
    return NULL;
}
