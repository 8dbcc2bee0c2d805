/* Turns the kernel's notices of changes under a directory into GUEST_EVENT frames. A watch lasts as
 * long as the job that made it. */
#pragma once

#include "guest/job.h"

struct watched_dir {
    int id;     /* the kernel's, which only ever rise */
    char *name; /* relative to the root: empty, or ending in '/' */
};

struct watch {
    int fd; /* readable when there are changes to collect */
    struct path root;
    bool recursive;
    bool with_entry;
    struct watched_dir *dirs; /* in order of id */
    size_t dir_count;
    void *announced; /* a tree of names that a scan has reported, and the kernel may yet */
};

int watch_open(struct watch *watch, const struct job *job, struct error *err);

/* Adds frames for some of the changes so far. Returns 1 if there may be more, else 0. */
int watch_collect(struct watch *watch, struct buf *out, struct error *err);
