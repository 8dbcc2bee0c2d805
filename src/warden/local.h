/* Sandboxes of the profile `local`: a guest in plain mode, run on the host as one account. The
 * gateway names only the folder. Whether there may be any, and as whom, is settled at set-up. */
#pragma once

#include "warden/warden.h"

/* Reads a WARDEN_SETUP request. Call it before making any namespace. */
int local_prepare(const struct frame *request, struct error *err);

request_handler local_handle;
