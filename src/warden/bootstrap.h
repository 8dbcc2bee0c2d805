/* Making the layers of the built-in templates, the only ones that are built outside a sandbox. */
#pragma once

#include "warden/warden.h"

request_handler bootstrap_find;

/* Does nothing if the layer exists. It appears whole and on disk, or not at all. */
request_handler bootstrap_make;
