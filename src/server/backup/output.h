/* Where a backup goes. A file has its name only once it is whole and on disk. */
#pragma once

#include "base/error.h"

/* Returns the descriptor to write to. `path` is NULL for standard output. */
int output_open(const char *path, struct error *err);
int output_keep(int fd, const char *path, struct error *err);

/* Removes a draft that was not kept. So does a signal that ends the program. */
void output_discard(void);
