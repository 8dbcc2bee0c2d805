/* The limits on disks in the pool, which are btrfs quota groups.
 *
 * Full quotas count all that a disk holds. Simple ones charge data only to the disk that wrote it,
 * so a copy notes in its file `inherited` how much it started with, and its quota is less by
 * that. */
#pragma once

#include "warden/warden.h"

/* `disk` is a subvolume's directory. The first four do nothing without a pool. */
int quota_set(const struct warden *warden, int disk, int64_t limit_mb, struct error *err);
int quota_lift(const struct warden *warden, int disk, struct error *err);

/* All that the disk holds or, if it is a copy, at least that. */
int64_t quota_usage(const struct warden *warden, int disk);

int quota_set_inherited(const struct warden *warden, int disk, int64_t bytes, struct error *err);
int64_t quota_inherited(int disk);

/* Deletes a subvolume of the pool's, and in time its quota group. */
int quota_delete_subvolume(int pool, int disk, const char *name);
