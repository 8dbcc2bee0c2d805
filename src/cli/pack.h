/* Turning local files into a tar stream. */
#pragma once

#include <stdint.h>

#include "base/error.h"

struct pack {
    const char *path; /* a file, a link or the top of a tree. No link is followed */
    const char *name; /* what the archive calls that */
    int64_t uid, gid; /* who is to own it all */
    bool without_top; /* a tree's contents, and no entry for the directory itself */
};

int pack_write(const struct pack *pack, int fd, struct error *err);
