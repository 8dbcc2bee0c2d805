/* Putting files into a backup. */
#pragma once

#include "server/backup/envelope.h"

/* A tree that nothing is changing, with all that an overlay's layer can hold. It follows no link.
 */
int pack_tree(struct envelope *envelope, int root, const char *name, struct error *err);

/* Adds about as much to `bytes` as such a tree would take once unpacked, sharing nothing. */
int pack_measure(int root, int64_t *bytes, struct error *err);

/* Private files, of which only the contents and the time are kept. */
int pack_file(struct envelope *envelope, int file, const char *name, struct error *err);
int pack_text(struct envelope *envelope, const char *text, const char *name, struct error *err);
