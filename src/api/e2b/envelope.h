/* The framing of a Connect stream: a byte of flags, a big-endian length of four, then JSON. */
#pragma once

#include "base/source.h"
#include "http/json.h"

enum {
    ENVELOPE_MESSAGE = 0,
    ENVELOPE_LAST = 2,
};

/* Whatever is appended to `out` between these two is one message. */
size_t envelope_begin(struct buf *out, int flags);
void envelope_end(struct buf *out, size_t begun);

/* Returns 1 and a message, or 0 at the end. `pending` keeps what has been read beyond it. */
int envelope_read(struct source *body, struct buf *pending, size_t max_len, json_t **message,
                  struct error *err);
