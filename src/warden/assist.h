/* The warden of `hutch backup` and `hutch restore`. It mounts the pool and makes and copies disks,
 * and the command reads or writes their files itself. */
#pragma once

#include "warden/warden.h"

/* In place of setup, for a WARDEN_ASSIST request. */
int assist_prepare(struct warden *warden, const struct frame *request, struct error *err);

/* Takes requests until the command leaves, and then removes its copies. */
void assist_serve(struct warden *warden);
