/* The warden's start-up. */
#pragma once

#include "warden/warden.h"

/* Takes over the state directory and fills in `warden`, as a WARDEN_SETUP request says. */
int setup(struct warden *warden, const struct frame *request, struct error *err);

/* Steps of that, in their order, for examine.c to try too. */
int setup_identify(struct warden *warden, struct error *err);
int setup_take_powers(struct error *err);
int setup_make_directories(const struct warden *warden, struct error *err);

/* Returns a sealed copy in memory of the guest's program. */
int setup_seal_guest(int file, struct error *err);
