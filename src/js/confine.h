/* What a worker may ask of the kernel: memory, the time, and to use the socket that it has. Any
 * other call kills it. */
#pragma once

#include "base/error.h"

/* Compiles the filter, once for all workers. */
int confine_prepare(struct error *err);

/* Fails with errno. */
int confine_self(void);
