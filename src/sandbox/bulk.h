/* Following a whole tree in a sandbox, and moving many files or much data at once. A name is from
 * the tree's root: it starts with '/', or is empty for the root itself. */
#pragma once

#include "sandbox/files.h"

struct finding {
    bool is_scope; /* all that is now at this name or beneath it comes before the next scope */
    const char *name;
    int64_t mode; /* with the type; 0 for a file that has gone since it was found */
    int64_t size;
    int64_t stamp;      /* which changes when the file does */
    int64_t changed_ms; /* its ctime */
};

/* Asks what has changed since this was last asked or, `afresh`, for everything. An answer that is
 * not acted on is lost, so after a failure ask afresh. `skipped` names directories, and ends with
 * NULL. */
void bulk_begin_changes(struct operation *op, const char *root, const char *const *skipped,
                        bool afresh);

/* Returns 1, or 0 after the last. `deadline` is for them all. */
int bulk_next_change(struct operation *op, int64_t deadline, struct finding *finding,
                     struct error *err);

struct bulk_reading {
    struct source contents; /* of the present file; for a link, its target */
    struct operation *op;
    struct frame_writer request;
    int64_t left;     /* or -1 between files */
    int64_t deadline; /* for them all: the one that `op` began with */
};

/* Add all the names first. Then each call of the last moves on to the next, in their order. */
struct bulk_reading bulk_begin_reading(struct operation *op, const char *root);
void bulk_add_name(struct bulk_reading *reading, const char *name);
int bulk_next_file(struct bulk_reading *reading, struct finding *finding, struct error *err);

/* Writing a file, or unpacking a tar into a directory, as the bytes come to hand. Each of the tar's
 * files appears whole or not at all, and one that fails does not hold up the rest. */
void bulk_begin_file(struct operation *op, const char *path);
void bulk_begin_restore(struct operation *op, const char *directory, bool replaces);
int bulk_write(struct operation *op, struct span bytes, struct error *err);
int bulk_end(struct operation *op, struct error *err);
