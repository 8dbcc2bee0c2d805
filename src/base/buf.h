/* A growable byte buffer with a cap, which bounds whatever is read from a peer.
 *
 * A failed append is remembered and later ones do nothing, so a run of appends needs one check,
 * at its end. The bytes are always followed by a NUL. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

struct buf {
    char *data;
    size_t len;
    size_t capacity;
    size_t limit;
    bool failed;
};

#define BUF(max_len) ((struct buf){.limit = (max_len)})
#define auto_buf AUTO(buf_free)

/* Releases the memory. The buffer stays usable, empty and with the same limit. */
void buf_free(struct buf *buf);
void buf_clear(struct buf *buf);

/* Returns room for `len` more bytes, or NULL. buf_commit then counts those really written. */
char *buf_reserve(struct buf *buf, size_t len);
void buf_commit(struct buf *buf, size_t len);

void buf_add(struct buf *buf, const void *bytes, size_t len);
void buf_add_str(struct buf *buf, const char *text);
void buf_printf(struct buf *buf, const char *format, ...) PRINTF(2, 3);

/* Removes the first `len` bytes. */
void buf_drop(struct buf *buf, size_t len);

/* The contents as a string, never NULL. */
const char *buf_str(const struct buf *buf);

/* Fails if an append has. `what` names the contents, as in "the request body". */
int buf_check(const struct buf *buf, const char *what, struct error *err);
