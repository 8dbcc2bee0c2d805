/* A sandbox's writable layer. It stores ids from `stored_root`, whatever range the sandbox has on
 * the host. */
#pragma once

#include "warden/warden.h"

int disk_create(const struct warden *warden, const char *id, struct error *err);

/* Readies a disk that has been mounted before, or is a copy of one. */
int disk_reuse(const struct warden *warden, const char *id, int64_t limit_mb, struct error *err);

/* Nothing may be writing to the source. On btrfs the two share their data until one changes it. */
int disk_copy(const struct warden *warden, const char *source, const char *target,
              struct error *err);

struct stack {
    const char *layer;
    const char *image; /* or NULL */
    const char *disk;
};

/* Returns their overlay, as a detached mount. Leaves the calling worker in a mount namespace of its
 * own. Ids are mapped through `user_namespace` unless that is -1. */
int disk_mount(const struct warden *warden, const struct stack *stack, int64_t limit_mb,
               uid_t first_id, int user_namespace, struct error *err);

int disk_measure(const struct warden *warden, const char *id, int64_t *bytes, struct error *err);

/* Returns a descriptor that holds this flock. A copy shares it, and whatever is about to write to
 * the disk or remove it takes it alone for a moment, and so waits for the copy. */
int disk_lock(const char *id, int operation, struct error *err);

/* A missing disk is no error. */
int disk_remove(const struct warden *warden, const char *id, struct error *err);

/* Sets the quota, where there are quotas. */
int disk_set_limit(const struct warden *warden, const char *id, int64_t limit_mb,
                   struct error *err);
