/* The store's part of a backup, for a process of its own whose working directory is data/. */
#pragma once

#include "store/store.h"

#define STORE_COPY "backup.db"

/* Copies the database as it is at one moment, and opens the copy. Until this process exits, no
 * server deletes a blob that the copy names.
 *
 * In the copy, sandboxes that are not native have ended, and there are no unfinished blobs. */
int store_begin_backup(bool use_s3, struct error *err);

enum stored_kind {
    STORED_CHANGING_DISK, /* a sandbox's or a volume's */
    STORED_FIXED_DISK,    /* a snapshot's or an image's */
    STORED_LAYER,
};

/* Visits what the copy needs outside itself. A layer may come many times. A sandbox that a reboot
 * would end needs nothing. */
typedef int stored_visitor(enum stored_kind kind, const char *name, void *context,
                           struct error *err);
int store_each_needed(stored_visitor *visit, void *context, struct error *err);

/* Adds the sizes of the copy and of its blobs to `bytes`. */
int store_measure(int64_t *bytes, struct error *err);

/* Visits the contents of each blob, fetching those in S3. `file` is -1 for one that is lost. */
typedef int object_visitor(const char *name, int file, void *context, struct error *err);
int store_each_object(object_visitor *visit, void *context, struct error *err);

/* Notes that all blobs are local, and returns the copy as one whole file with no name. */
int store_finish_backup(struct error *err);

/* Removes what a backup that failed has left. */
void store_abandon_backup(void);
