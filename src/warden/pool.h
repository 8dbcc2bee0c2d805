/* The storage pool: one preallocated file holding btrfs, mounted on disks/. */
#pragma once

#include "warden/warden.h"

/* Mounts the pool, making or growing it first if need be, and settles `warden->driver`. A `size_mb`
 * of 0 keeps the present size, or picks one for a new pool. */
int pool_open(struct warden *warden, int64_t size_mb, struct error *err);

int64_t pool_room_mb(const struct warden *warden);

/* Fails with ERROR_NO_SPACE if the pool or the host's file system is down to its reserve. */
int pool_check_room(const struct warden *warden, struct error *err);

/* btrfs frees a deleted disk's space at its leisure. When space is short, hurries it. */
void pool_reclaim(const struct warden *warden);

/* Puts every sandbox's files on disk. Their overlays are volatile, so only this can. */
int pool_sync(struct error *err);
