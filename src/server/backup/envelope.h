/* The outside of a backup: a pax archive in zstd, and then a SHA-256 of all those bytes, in a frame
 * that zstd skips. */
#pragma once

#include <archive.h>
#include <archive_entry.h>

#include "base/error.h"
#include "http/digest.h"

#define ENVELOPE_TRAILER 40

struct envelope {
    struct archive *archive;
    int fd;
    struct hasher hasher;
    int failure; /* the errno of a read or a write */

    /* When reading: the last bytes are held back, since they may be the trailer. */
    char *buffer;
    size_t given, filled;
};

#define auto_envelope AUTO(envelope_free)
void envelope_free(struct envelope *envelope);

#define auto_entry AUTO(release_archive_entry)
DEFINE_RELEASE(release_archive_entry, struct archive_entry *, archive_entry_free)

/* An envelope starts as zeros, must not move, and does not own `fd`. */
int envelope_create(struct envelope *envelope, int fd, struct error *err);
int envelope_seal(struct envelope *envelope, struct error *err);

int envelope_open(struct envelope *envelope, int fd, struct error *err);

/* Returns 1 with an entry that lasts until the next, or 0 at the end of a file that is whole. */
int envelope_next(struct envelope *envelope, struct archive_entry **entry, struct error *err);

/* These say why a call on `archive` has failed, and return -1. */
int envelope_write_failed(const struct envelope *envelope, struct error *err);
int envelope_read_failed(const struct envelope *envelope, struct error *err);
