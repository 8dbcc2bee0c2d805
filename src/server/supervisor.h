/* Telling a service manager how the server is, by systemd's protocol for Type=notify. */
#pragma once

#include <stdbool.h>

/* Returns whether one is listening. Call it before there are threads or children. */
bool supervisor_connect(void);

/* `state` has lines such as READY=1. It does nothing if none is listening. */
void supervisor_tell(const char *state);
