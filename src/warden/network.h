/* Capturing a sandbox's outbound traffic, as wire/capture.h describes. */
#pragma once

#include "warden/warden.h"
#include "wire/capture.h"

/* Fails if this kernel cannot do it. */
int network_prepare(const struct warden *warden, struct error *err);

/* For a new sandbox. Leaves the calling worker in its network namespace. */
int network_start(int namespace, struct capture *capture, struct error *err);

/* Makes the sockets again, for a gateway that has restarted. */
request_handler network_reopen;
