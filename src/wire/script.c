#include "wire/script.h"

enum {
    FIELD_ID = 16
};

void script_put(struct buf *out, enum script_message type, int64_t id, struct span value)
{
    for (; value.len > FRAME_CHUNK; value.bytes += FRAME_CHUNK, value.len -= FRAME_CHUNK)
        frame_put(frame_begin(out, FRAME_DATA), FIELD_BYTES, value.bytes, FRAME_CHUNK);
    struct frame_writer last = frame_begin(out, (int)type);
    frame_put(last, FIELD_BYTES, value.bytes, value.len);
    frame_put_int(last, FIELD_ID, id);
}

bool script_take(const struct frame *frame, struct buf *value, int64_t *id)
{
    const struct field part = frame_bytes(frame, FIELD_BYTES);
    buf_add(value, part.value, part.len);
    *id = frame_int(frame, FIELD_ID, 0);
    return frame->type != FRAME_DATA;
}
