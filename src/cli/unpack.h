/* Turning a tar stream from a sandbox, which may say anything, into local files. */
#pragma once

#include "base/error.h"

struct unpack {
    const char *top;  /* what the archive calls the file or the tree. Any other entry is refused */
    int dir;          /* where it goes */
    const char *name; /* what it is called there, or "." to merge a tree into `dir` */
};

/* Writes nothing but `name` and what is beneath it, and never through a link. Keeps permissions,
 * less the umask and the set-id bits, and the times of files. */
int unpack_read(const struct unpack *unpack, int fd, struct error *err);
