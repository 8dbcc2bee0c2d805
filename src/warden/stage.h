/* Copying disks for a backup. That has a warden of its own, which agrees with the server's only
 * through locks, so it makes no difference whether a server runs, stops or starts meanwhile. */
#pragma once

#include "warden/record.h"
#include "warden/share.h"

/* Copies a disk as it is at one moment, with every sandbox that writes to it frozen.
 * ERROR_INVALID means that this disk cannot be copied, though others may be. */
int stage_disk(const struct warden *warden, const char *id, struct error *err);

/* Removes the copies. The second does so only if no backup is running. */
void stage_sweep(const struct warden *warden);
void stage_sweep_abandoned(const struct warden *warden);

/* The server's part. A record must name a sandbox's volumes before they are mounted. */
void stage_note_volumes(struct record *record, const struct shares *shares);

/* Returns once a disk may be removed. The record is not locked meanwhile. */
int stage_await_hold(const struct record *record, struct error *err);
