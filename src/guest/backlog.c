#include "guest/backlog.h"

#include "wire/guest.h"

static void trim(struct buf *backlog)
{
    if (backlog->len <= BACKLOG_SIZE)
        return;
    size_t cut = backlog->len - BACKLOG_SIZE;
    for (int i = 0; i < 3 && (backlog->data[cut] & 0xc0) == 0x80; i++) /* not inside a character */
        cut++;
    buf_drop(backlog, cut);
}

void backlog_add(struct buf *backlog, const char *bytes, size_t len)
{
    if (backlog->len + len > backlog->limit)
        trim(backlog);
    buf_add(backlog, bytes, len);
}

void backlog_deliver(struct buf *backlog, int stream, struct buf *out)
{
    trim(backlog);
    for (size_t at = 0; at < backlog->len; at += FRAME_CHUNK) {
        struct frame_writer frame = frame_begin(out, FRAME_DATA);
        frame_put_int(frame, GUEST_STREAM, stream);
        frame_put(frame, FIELD_BYTES, backlog->data + at, MIN(FRAME_CHUNK, backlog->len - at));
    }
    buf_free(backlog);
}
