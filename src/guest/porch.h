/* Starting as a container's first process, as wire/porch.h describes. */
#pragma once

#include "wire/channel.h"

/* Returns the listener, and leaves the gateway's first connection in `gateway`, for the word that
 * the guest is ready. It exits instead on failure, and after making a capture. */
int porch_open(struct channel *gateway);
