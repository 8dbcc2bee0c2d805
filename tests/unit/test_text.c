#include "unit.h"

#include <inttypes.h>
#include <jansson.h>
#include <openssl/evp.h>

#include "base/text.h"

#define REPLACEMENT "\xef\xbf\xbd"

/* Input and the expected result, where NULL means a refusal. */
struct example {
    const char *given, *expected;
};

TEST(a_prefix_is_matched_whole)
{
    assert_string_equal(text_after("Bearer key", "Bearer "), "key");
    assert_string_equal(text_after("same", "same"), "");
    assert_null(text_after("Bear", "Bearer "));
}

TEST(a_name_has_only_allowed_characters_and_a_bounded_length)
{
    assert_true(text_made_of("abc", TEXT_LOWER, 3));
    assert_false(text_made_of("abcd", TEXT_LOWER, 3));
    assert_false(text_made_of("a/b", TEXT_LOWER, 3));
    assert_false(text_made_of("", TEXT_LOWER, 3));
}

TEST(a_number_has_nothing_around_it_and_does_not_overflow)
{
    static const char *const refused[] = {
        "",
        "-",
        "+1",
        " 1",
        "1 ",
        "--1",
        "1.0",
        "1e3",
        "0x10",
        "9223372036854775808",
        "-9223372036854775809",
    };
    int64_t value;
    foreach_case (text, refused)
        assert_false(text_to_int(*text, INT64_MIN, INT64_MAX, &value));
    assert_true(text_to_int("-9223372036854775808", INT64_MIN, INT64_MAX, &value));
    assert_true(value == INT64_MIN);
}

TEST(any_number_parses_within_its_bounds_and_not_outside_them)
{
    for (int round = 0; round < ROUNDS; round++) {
        char text[24];
        int64_t parsed, number = (int64_t)any_number() / ((int64_t)2 << any_below(62));
        assert_true(text_format(text, sizeof text, "%" PRId64, number));
        assert_true(text_to_int(text, number, number, &parsed));
        assert_true(parsed == number);
        assert_false(text_to_int(text, number + 1, INT64_MAX, &parsed));
        assert_false(text_to_int(text, INT64_MIN, number - 1, &parsed));
    }
}

TEST(formatting_says_whether_the_text_fitted)
{
    char out[4];
    for (volatile int number = 999; number <= 1000; number++)
        assert_int_equal(text_format(out, sizeof out, "%d", number), number == 999);
    assert_string_equal(out, "100");
}

TEST(defused_text_keeps_its_letters_and_loses_its_controls)
{
    char text[] = "\x1b[2J\r\n\x7f\xc2\x9b é ≤";
    text_defuse(text);
    assert_string_equal(text, "?[2J????? é ≤");
}

TEST(distance_counts_the_edits_between_words)
{
    assert_int_equal(text_distance("listen", "listen"), 0);
    assert_int_equal(text_distance("lisen", "listen"), 1);
    assert_int_equal(text_distance("stroage", "storage"), 2);
    assert_int_equal(text_distance("", "user"), 4);
    assert_int_equal(text_distance("user", ""), 4);
}

TEST(hex_is_lower_case_with_leading_zeros)
{
    char out[7];
    text_hex("\x00\x0a\xff", 3, out);
    assert_string_equal(out, "000aff");
}

TEST(any_bytes_encode_as_openssl_has_them_and_decode_again)
{
    for (int round = 0; round < ROUNDS; round++) {
        auto_buf struct buf bytes = BUF(KIB), encoded = BUF(KIB), decoded = BUF(KIB);
        unsigned char expected[KIB];
        any_bytes(&bytes, 100);
        EVP_EncodeBlock(expected, (const unsigned char *)buf_str(&bytes), (int)bytes.len);
        text_add_base64(&encoded, bytes.data, bytes.len);
        assert_string_equal(buf_str(&encoded), (const char *)expected);

        assert_true(text_decode_base64(&decoded, buf_str(&encoded), encoded.len));
        assert_same_bytes(&decoded, &bytes);
    }
}

TEST(base64_may_be_unpadded_or_url_safe_but_not_broken)
{
    static const struct example examples[] = {
        {"aGk=", "hi"},           {"aGk", "hi"},   {"+/+/", "\xfb\xff\xbf"},
        {"-_-_", "\xfb\xff\xbf"}, {"a", NULL},     {"aG k", NULL},
        {"aG=k", NULL},           {"aA===", NULL}, {"aGk\xff", NULL},
    };
    foreach_case (example, examples) {
        auto_buf struct buf out = BUF(KIB);
        bool decoded = text_decode_base64(&out, example->given, strlen(example->given));
        assert_int_equal(decoded, example->expected != NULL);
        assert_string_equal(buf_str(&out), example->expected ? example->expected : "");
    }
}

TEST(base64_does_not_decode_past_the_limit)
{
    auto_buf struct buf out = BUF(2);
    assert_false(text_decode_base64(&out, "YWJj", 4));
    assert_true(out.failed);
}

TEST(percent_escapes_are_undone_once)
{
    static const struct example examples[] = {
        {"a%20b+c", "a b c"}, {"%e2%89%A4", "≤"}, {"%2520%2B", "%20+"}, {"%", NULL},
        {"%4", NULL},         {"%4g", NULL},      {"%-1", NULL},        {"a%00b", NULL},
    };
    foreach_case (example, examples) {
        auto_free char *text = strdup(example->given);
        assert_int_equal(text_percent_decode(text, true), example->expected != NULL);
        if (example->expected)
            assert_string_equal(text, example->expected);
    }
}

TEST(a_plus_in_a_path_is_not_a_space)
{
    char path[] = "a+b%20c";
    assert_true(text_percent_decode(path, false));
    assert_string_equal(path, "a+b c");
}

TEST(each_byte_of_broken_utf8_is_replaced)
{
    static const struct example examples[] = {
        {"a é ≤ 📄", "a é ≤ 📄"},
        {"<\xe2\x89>", "<" REPLACEMENT REPLACEMENT ">"},
        {"\xc0\xaf", REPLACEMENT REPLACEMENT},
        {"\xed\xa0\x80", REPLACEMENT REPLACEMENT REPLACEMENT},
        {"\xf4\x90\x80\x80", REPLACEMENT REPLACEMENT REPLACEMENT REPLACEMENT},
    };
    foreach_case (example, examples) {
        auto_buf struct buf out = BUF(KIB);
        text_add_utf8(&out, example->given);
        assert_string_equal(buf_str(&out), example->expected);
    }
}

static bool jansson_accepts(const char *text)
{
    json_auto_t *string = json_string(text);
    return string != NULL;
}

TEST(any_text_becomes_valid_utf8_and_changes_only_if_it_was_not)
{
    static const char *const edges[] = {
        "a",    "≤",    "\x80", "\x8f", "\x90", "\x9f", "\xa0", "\xbf",
        "\xc1", "\xc2", "\xe0", "\xed", "\xf0", "\xf4", "\xf5", NULL,
    };
    for (int round = 0; round < 20 * ROUNDS; round++) {
        auto_buf struct buf given = BUF(KIB), out = BUF(KIB);
        any_pieces(&given, 5, edges);
        auto_free char *text = strdup(buf_str(&given));
        text_add_utf8(&out, text);
        assert_true(jansson_accepts(buf_str(&out)));
        assert_int_equal(text_equal(buf_str(&out), text), jansson_accepts(text));
    }
}
