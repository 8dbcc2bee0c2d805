/* Carries bytes both ways between two sockets. */
#pragma once

#include "base/error.h"

/* Passes on each end's half-close, and succeeds once both have finished. Fails with ERROR_CLOSED if
 * either is reset. */
int pump(int a, int b, struct error *err);
