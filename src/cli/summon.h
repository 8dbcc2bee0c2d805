/* Starting a server in the background, for a command that finds none. */
#pragma once

#include "base/error.h"

/* Does nothing if the environment names a server or a key, or if the state directory's server
 * answers. Having answered, that will not leave for a while. Any thread may call it. */
int summon_server(const char *state, struct error *err);
