#include "unit.h"

#include "guest/backlog.h"
#include "wire/frame.h"

/* What a listener receives after `written` has gone unheard, in pieces of any size. */
static struct buf heard_later(const struct buf *written)
{
    auto_buf struct buf backlog = BACKLOG, frames = BUF(2 * MIB);
    for (size_t at = 0, len; at < written->len; at += len) {
        len = 1 + any_below(MIN(written->len - at, FRAME_CHUNK));
        backlog_add(&backlog, written->data + at, len);
    }
    backlog_deliver(&backlog, 1, &frames);
    assert_int_equal(backlog.len, 0);

    struct error err;
    struct buf heard = BUF(2 * MIB);
    for (struct frame frame; frame_parse(buf_str(&frames), frames.len, &frame, &err) > 0;) {
        struct field bytes = frame_bytes(&frame, FIELD_BYTES);
        buf_add(&heard, bytes.value, bytes.len);
        buf_drop(&frames, FRAME_HEADER + frame.len);
    }
    return heard;
}

TEST(exactly_the_last_mebibyte_is_kept)
{
    auto_buf struct buf written = BUF(4 * MIB);
    for (int line = 0; written.len < 3 * MIB; line++)
        buf_printf(&written, "%100d\n", line);

    auto_buf struct buf heard = heard_later(&written);
    assert_int_equal(heard.len, MIB);
    assert_memory_equal(heard.data, written.data + written.len - MIB, MIB);
}

TEST(what_is_kept_starts_with_a_whole_character)
{
    auto_buf struct buf written = BUF(4 * MIB);
    while (written.len < 2 * MIB)
        buf_add_str(&written, "≤");

    auto_buf struct buf heard = heard_later(&written);
    assert_int_equal(heard.len, MIB - MIB % 3);
    assert_memory_equal(heard.data, "≤", 3);
}
