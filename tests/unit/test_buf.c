#include "unit.h"

TEST(an_untouched_buffer_reads_as_an_empty_string)
{
    auto_buf struct buf buf = BUF(8);
    buf_add(&buf, NULL, 0);
    buf_clear(&buf);
    assert_string_equal(buf_str(&buf), "");
    assert_false(buf.failed);
}

TEST(a_buffer_fills_exactly_to_its_limit)
{
    struct error err;
    auto_buf struct buf buf = BUF(8);
    buf_add_str(&buf, "abc");
    buf_printf(&buf, "%05d", 42);
    assert_int_equal(buf_check(&buf, "the body", &err), 0);

    buf_add_str(&buf, "x");
    assert_error(buf_check(&buf, "the body", &err), err, ERROR_TOO_LARGE,
                 "the body is larger than 8 bytes");
    assert_string_equal(buf_str(&buf), "abc00042");
}

TEST(a_failure_is_remembered_until_the_buffer_is_cleared)
{
    auto_buf struct buf buf = BUF(4);
    buf_printf(&buf, "%s", "too long");
    buf_add_str(&buf, "ok");
    assert_true(buf.failed);
    assert_int_equal(buf.len, 0);

    buf_clear(&buf);
    buf_add_str(&buf, "ok");
    assert_string_equal(buf_str(&buf), "ok");
}

TEST(a_length_that_would_wrap_around_is_refused)
{
    auto_buf struct buf buf = BUF(MIB);
    buf_add_str(&buf, "abc");
    assert_null(buf_reserve(&buf, SIZE_MAX - 2));
}

TEST(a_freed_buffer_keeps_its_limit)
{
    auto_buf struct buf buf = BUF(4);
    buf_add_str(&buf, "abcd");
    buf_free(&buf);
    assert_non_null(buf_reserve(&buf, 4));
    assert_null(buf_reserve(&buf, 5));
}

TEST(any_run_of_adds_and_drops_matches_a_plain_array)
{
    char model[1000];
    size_t len = 0;
    auto_buf struct buf buf = BUF(sizeof model);

    for (int round = 0; round < ROUNDS; round++) {
        auto_buf struct buf more = BUF(KIB);
        any_bytes(&more, sizeof model - len);
        buf_add(&buf, more.data, more.len);
        memcpy(model + len, buf_str(&more), more.len);
        len += more.len;

        size_t dropped = any_below(len + 1);
        buf_drop(&buf, dropped);
        len -= dropped;
        memmove(model, model + dropped, len);

        assert_int_equal(buf.len, len);
        assert_memory_equal(buf_str(&buf), model, len);
        assert_int_equal(buf_str(&buf)[len], '\0');
        assert_true(buf.capacity <= sizeof model + 1);
    }
}
