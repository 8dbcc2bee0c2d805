/* Keeps the catalog up to date with the operator's file. */
#pragma once

#include "base/error.h"

/* Fails if the file is bad now. Later faults are logged. `path` must last for good. */
int watch_start(const char *path, struct error *err);
