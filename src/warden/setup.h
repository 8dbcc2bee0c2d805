/* The warden's start-up. */
#pragma once

#include "warden/warden.h"

/* Takes over the state directory and fills in `warden`, as a WARDEN_SETUP request says. */
int setup(struct warden *warden, const struct frame *request, struct error *err);
