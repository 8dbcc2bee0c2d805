#include "unit.h"

#include "http/query.h"

TEST(a_query_is_split_before_it_is_decoded)
{
    struct error err;
    struct query query;
    char text[] = "path=a+b%26c%3D&&flag&sum=x=y&path=second";
    assert_int_equal(query_parse(text, &query, &err), 0);
    assert_string_equal(query_get(&query, "path"), "a b&c=");
    assert_string_equal(query_get(&query, "flag"), "");
    assert_string_equal(query_get(&query, "sum"), "x=y");
    assert_null(query_get(&query, "c"));
}

TEST(a_nul_cannot_cut_a_value_short)
{
    struct error err;
    struct query query;
    char text[] = "path=secret%00.txt";
    assert_error(query_parse(text, &query, &err), err, ERROR_INVALID, "NUL");
}

TEST(parameters_fill_the_table_and_no_more)
{
    struct error err;
    struct query query;
    auto_buf struct buf text = BUF(KIB);
    for (size_t i = 0; i < COUNT(query.pairs); i++)
        buf_add_str(&text, "a=1&");
    auto_free char *full = strdup(text.data);
    assert_int_equal(query_parse(full, &query, &err), 0);

    buf_add_str(&text, "a=1");
    assert_error(query_parse(text.data, &query, &err), err, ERROR_INVALID, "more than");
}

TEST(any_escaped_value_comes_back_exactly)
{
    static const char *const pieces[] = {"&", "=", "+", "%", "25", " ", "≤", "\xff", NULL};
    for (int round = 0; round < ROUNDS; round++) {
        struct error err;
        struct query query;
        auto_buf struct buf value = BUF(KIB), text = BUF(KIB);
        any_pieces(&value, 10, pieces);
        buf_add_str(&text, "v=");
        for (size_t i = 0; i < value.len; i++)
            buf_printf(&text, "%%%02x", (uint8_t)value.data[i]);
        assert_int_equal(query_parse(text.data, &query, &err), 0);
        assert_string_equal(query_get(&query, "v"), buf_str(&value));
    }
}
