/* Finding and changing the owners of a tree's files, following no link and entering no mount. */
#pragma once

#include <time.h>

#include "warden/warden.h"

/* Each of `count` ids, starting at `from`, becomes `to`. */
struct exchange {
    id_t from;
    id_t count;
    id_t to;
};

struct transfer {
    struct exchange users, groups;
    time_t since;             /* what has not changed since then is left alone */
    bool is_best_effort;      /* it goes on after a failure */
    const struct buf *spared; /* from owners_list_affected(): left alone, with all beneath them */
};

/* These fail with errno. */
int owners_transfer_tree(int dir, const char *path, const struct transfer *transfer);

/* Adds to a sorted array of inode numbers the topmost files that have ids which it would change.
 * The caller checks the buffer. */
void owners_list_affected(int dir, const struct transfer *transfer, struct buf *inodes);

/* Appends the path beneath it of each file that is not wholly `root`'s, with a NUL after it. */
int owners_list_others(const char *tree, id_t root, struct buf *paths);

/* For those of such paths that exist beneath `dir`. */
int owners_transfer_listed(int dir, const struct buf *paths, const struct transfer *transfer);
