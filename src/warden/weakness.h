/* What a warden without root cannot promise: one list, for the log, `hutch doctor` and the API. */
#pragma once

#include "warden/warden.h"

/* Adds a WARDEN_WEAKNESS for each. */
void weaknesses_put(const struct warden *warden, struct frame_writer frame);
