/* The tail of a stream of output that nobody was there to receive. */
#pragma once

#include "base/buf.h"

#define BACKLOG_SIZE MIB
#define BACKLOG BUF(BACKLOG_SIZE + BACKLOG_SIZE / 4)

/* `len` is at most FRAME_CHUNK. */
void backlog_add(struct buf *backlog, const char *bytes, size_t len);

/* Empties the backlog into FRAME_DATA frames. */
void backlog_deliver(struct buf *backlog, int stream, struct buf *out);
