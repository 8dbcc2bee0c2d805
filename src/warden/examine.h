/* The part of `hutch doctor` that tries what the warden needs of the host. */
#pragma once

#include "warden/warden.h"

/* Answers WARDEN_EXAMINE with a WARDEN_FINDING for each check, and leaves nothing behind. */
int examine(struct warden *warden, const struct frame *request, struct channel *gateway,
            struct error *err);
