/* Taking files out of a backup. Nothing here follows a link or replaces a file. */
#pragma once

#include "base/buf.h"
#include "server/backup/envelope.h"

/* A tree that is being unpacked: the directories from its root to the latest entry. */
struct unpacking {
    struct envelope *envelope;
    struct buf levels;
};

#define UNPACKING(from) ((struct unpacking){(from), BUF(MIB)})
#define auto_unpacking AUTO(unpack_free)
void unpack_free(struct unpacking *tree);

/* `entry` is that of a tree's root, and `root` an empty directory, which this takes. */
int unpack_begin(struct unpacking *tree, struct archive_entry *entry, int root, struct error *err);

/* Returns 1 if the entry was part of the tree. If not, finishes the tree and returns 0. */
int unpack_add(struct unpacking *tree, struct archive_entry *entry, struct error *err);
int unpack_finish(struct unpacking *tree, struct error *err);

/* A private file at the entry's own path, with any directories above it. */
int unpack_file(struct envelope *envelope, struct archive_entry *entry, int dir, struct error *err);
