#include "unit.h"

#include "wire/frame.h"

enum {
    TYPE = 16,
    NAME = 16,
    SIZE,
    OTHER
};

static struct frame parse_whole(const struct buf *bytes)
{
    struct error err;
    struct frame frame = {0};
    assert_int_equal(frame_parse(bytes->data, bytes->len, &frame, &err), 1);
    assert_int_equal(FRAME_HEADER + frame.len, bytes->len);
    return frame;
}

static void add_any_frame(struct buf *out)
{
    struct frame_writer writer = frame_begin(out, TYPE);
    for (size_t left = any_below(5); left > 0; left--) {
        auto_buf struct buf value = BUF(KIB);
        any_bytes(&value, 12);
        frame_put(writer, NAME + (int)any_below(3), value.data, value.len);
    }
}

/* Guests outlive upgrades, so these bytes can never change. */
TEST(the_encoding_is_fixed)
{
    static const char expected[] = "\x16\0\0\0\x10"
                                   "\x02\0\0\0\x10hi\0"
                                   "\x08\0\0\0\x11\x02\x01\0\0\0\0\0\0\0";
    auto_buf struct buf out = BUF(KIB);
    struct frame_writer writer = frame_begin(&out, TYPE);
    frame_put_str(writer, NAME, "hi");
    frame_put_int(writer, SIZE, 0x102);
    assert_int_equal(out.len, sizeof expected - 1);
    assert_memory_equal(out.data, expected, out.len);
}

TEST(a_repeated_tag_is_read_in_order_past_unknown_ones)
{
    auto_buf struct buf out = BUF(KIB), joined = BUF(KIB);
    struct frame_writer writer = frame_begin(&out, TYPE);
    frame_put_str(writer, NAME, "a");
    frame_put_int(writer, 255, INT64_MIN);
    frame_put_str(writer, NAME, "");
    frame_put_str(writer, NAME, NULL);
    frame_put_str(writer, NAME, "c");

    struct frame frame = parse_whole(&out);
    frame_foreach (&frame, NAME, name)
        buf_printf(&joined, "[%s]", name.value);
    assert_string_equal(buf_str(&joined), "[a][][c]");
    assert_true(frame_int(&frame, 255, 0) == INT64_MIN);
}

TEST(a_field_of_the_wrong_shape_reads_as_absent)
{
    auto_buf struct buf out = BUF(KIB);
    frame_put(frame_begin(&out, TYPE), NAME, "a\0b", 3);

    struct frame frame = parse_whole(&out);
    assert_int_equal(frame_bytes(&frame, NAME).len, 3);
    assert_null(frame_str(&frame, NAME));
    assert_int_equal(frame_int(&frame, NAME, 7), 7);
    assert_null(frame_str(&frame, OTHER));
}

TEST(writer_and_reader_agree_on_the_largest_frame)
{
    static const char zeros[FRAME_MAX];
    const size_t largest = FRAME_MAX - 2 * FRAME_HEADER - 1;
    auto_buf struct buf out = BUF(2 * MIB);
    frame_put(frame_begin(&out, TYPE), NAME, zeros, largest);
    struct frame frame = parse_whole(&out);
    assert_int_equal(frame_bytes(&frame, NAME).len, largest);

    buf_clear(&out);
    frame_put(frame_begin(&out, TYPE), NAME, zeros, largest + 1);
    assert_true(out.failed);
}

TEST(an_oversized_frame_is_refused_on_its_header_alone)
{
    struct error err;
    struct frame frame;
    assert_error(frame_parse("\xff\xff\xff\xff\x10", FRAME_HEADER, &frame, &err), err,
                 ERROR_INTERNAL, "over the cap");
}

TEST(an_error_crosses_with_its_kind_and_sentence)
{
    struct error err;
    auto_buf struct buf out = BUF(KIB);
    frame_add_error(&out, &(struct error){ERROR_NO_SPACE, "100%s full"});
    struct frame frame = parse_whole(&out);
    assert_error(frame_to_error(&frame, &err), err, ERROR_NO_SPACE, "100%s full");
}

TEST(an_error_of_an_unknown_kind_is_internal)
{
    static const int64_t unknown[] = {-1, ERROR_KIND_COUNT, INT64_MAX};
    foreach_case (kind, unknown) {
        struct error err;
        auto_buf struct buf out = BUF(KIB);
        frame_put_int(frame_begin(&out, FRAME_ERROR), FIELD_KIND, *kind);
        struct frame frame = parse_whole(&out);
        assert_error(frame_to_error(&frame, &err), err, ERROR_INTERNAL, "no reason");
    }
}

TEST(any_frame_cut_short_asks_for_more)
{
    for (int round = 0; round < ROUNDS; round++) {
        struct error err;
        auto_buf struct buf out = BUF(KIB);
        add_any_frame(&out);
        struct frame frame = parse_whole(&out);

        size_t len = any_below(out.len);
        auto_free char *start = unit_exact_copy(out.data, len);
        assert_int_equal(frame_parse(start, len, &frame, &err), 0);
    }
}

static void assert_fields_lie_within(const struct frame *frame, const char *end)
{
    for (int tag = 0; tag <= UINT8_MAX; tag++) {
        frame_foreach (frame, tag, field) {
            assert_true(field.value >= frame->fields && field.value + field.len < end);
            assert_int_equal(field.value[field.len], '\0');
        }
    }
}

TEST(any_damaged_frame_is_refused_or_safe_to_read)
{
    int accepted = 0, refused = 0;
    for (int round = 0; round < 5 * ROUNDS; round++) {
        auto_buf struct buf out = BUF(KIB);
        add_any_frame(&out);
        auto_free char *bytes = unit_exact_copy(out.data, out.len);
        bytes[any_below(out.len)] ^= (char)(1 << any_below(8));

        struct error err;
        struct frame frame;
        int result = frame_parse(bytes, out.len, &frame, &err);
        if (result > 0)
            assert_fields_lie_within(&frame, bytes + out.len);
        accepted += result > 0;
        refused += result < 0;
    }
    assert_true(accepted > 0 && refused > 0);
}
