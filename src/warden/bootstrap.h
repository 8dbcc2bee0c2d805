/* Making the base layer, the one image that is built outside a sandbox. */
#pragma once

#include "warden/warden.h"

/* Does nothing if it exists. It appears whole and on disk, or not at all. */
request_handler bootstrap_base;
