#include "unit.h"

#include "http/json.h"

static json_t *parse(const char *text)
{
    struct error err;
    json_t *object = json_read_object(text, strlen(text), &err);
    assert_non_null(object);
    return object;
}

static void assert_refused(const char *text, const char *words)
{
    struct error err;
    json_auto_t *object = json_read_object(text, strlen(text), &err);
    assert_error(object ? 0 : -1, err, ERROR_INVALID, words);
}

TEST(only_one_well_formed_object_is_a_body)
{
    assert_refused("", "malformed");
    assert_refused("{} {}", "malformed");
    assert_refused("{\"a\":\"\xff\"}", "malformed");
    assert_refused("{\"a\":\"\\", "malformed");
    assert_refused("{\"a\":\"\\u0000\"}", "NUL");
    assert_refused("[]", "must be an object");
}

TEST(depth_is_limited_exactly_whatever_the_strings_hold)
{
    static const char *const decoys[] = {"[", "]", "{", "}", "\\\"", "\\\\", NULL};
    for (int round = 0; round < 200; round++) {
        int depth = JSON_MAX_DEPTH + round % 2;
        auto_buf struct buf text = BUF(MIB);
        for (int level = 0; level < depth; level++) {
            buf_add_str(&text, "{\"");
            any_pieces(&text, 5, decoys);
            buf_add_str(&text, "\":");
        }
        buf_add_str(&text, "0");
        for (int level = 0; level < depth; level++)
            buf_add_str(&text, "}");

        if (depth > JSON_MAX_DEPTH)
            assert_refused(text.data, "nested");
        else
            json_decref(parse(text.data));
    }
}

TEST(a_flood_of_small_values_is_refused)
{
    auto_buf struct buf text = BUF(MIB);
    buf_add_str(&text, "{\"a\":[");
    for (int i = 0; i < 2 * JSON_MAX_VALUES; i++)
        buf_add_str(&text, "0,");
    buf_add_str(&text, "0]}");
    assert_refused(text.data, "values");
}

TEST(an_absent_or_null_member_keeps_the_default)
{
    struct error err;
    int64_t number = 7;
    json_auto_t *object = parse("{\"null\":null}");
    assert_int_equal(member_int(object, "null", 0, 9, &number, &err), 0);
    assert_int_equal(member_int(object, "absent", 0, 9, &number, &err), 0);
    assert_int_equal(member_int(NULL, "any", 0, 9, &number, &err), 0);
    assert_int_equal(number, 7);
}

TEST(a_whole_number_may_be_written_in_any_way_but_must_be_in_range)
{
    static const char *const accepted[] = {"{\"n\":10}", "{\"n\":\"10\"}", "{\"n\":1e1}"};
    static const char *const refused[] = {
        "{\"n\":0}", "{\"n\":11}", "{\"n\":\"11\"}", "{\"n\":1.5}", "{\"n\":1e300}", "{\"n\":true}",
    };
    struct error err;
    foreach_case (text, accepted) {
        int64_t number = 0;
        json_auto_t *object = parse(*text);
        assert_int_equal(member_int(object, "n", 1, 10, &number, &err), 0);
        assert_int_equal(number, 10);
    }
    foreach_case (text, refused) {
        json_auto_t *object = parse(*text);
        assert_error(member_int(object, "n", 1, 10, &(int64_t){0}, &err), err, ERROR_INVALID,
                     "from 1 to 10");
    }
}

TEST(a_member_of_the_wrong_type_is_named)
{
    struct error err;
    const char *text = NULL;
    json_t *value = NULL;
    json_auto_t *object = parse("{\"args\":[\"a\",1],\"envs\":{\"A\":\"1\"}}");
    assert_int_equal(member_strings(object, "envs", JSON_OBJECT, &value, &err), 0);
    assert_error(member_strings(object, "envs", JSON_ARRAY, &value, &err), err, ERROR_INVALID,
                 "envs");
    assert_error(member_strings(object, "args", JSON_ARRAY, &value, &err), err, ERROR_INVALID,
                 "args");
    assert_error(member_str(object, "args", &text, &err), err, ERROR_INVALID, "args");
}

TEST(an_unknown_member_is_refused_only_if_it_asks_for_something)
{
    static const char *const known[] = {"known", NULL};
    struct error err;
    json_auto_t *idle = parse("{\"known\":1,\"a\":null,\"b\":[],\"c\":{},\"d\":false}");
    json_auto_t *asking = parse("{\"known\":1,\"wish\":{\"public\":false}}");
    assert_int_equal(member_check_known(idle, known, &err), 0);
    assert_error(member_check_known(asking, known, &err), err, ERROR_INVALID, "\"wish\"");
}

TEST(long_base64_is_read_as_jansson_reads_it_wherever_it_lies)
{
    static const char *const before[] = {
        "{\"a\":\"",
        "{\"a\":\"\",\"b\":{\"c\":1,\"d\": \"",
        "{\"a\":\"\\\"",
        "{\"a\":\"\\\\",
        "{\"a\":1,\"b\":\"\",\"a\":\"",
        "{\"a\":[\"",
        "{\"a\":[{\"b\":\"",
        "{\"a\":\"\",\"",
        "{\"a\":\"x\"",
        "\"",
    };
    static const char *const within[] = {"A", "+/", "=", "\\n", "\n", "\xff", "\xc3\xa9", NULL};
    static const char *const after[] = {"}", "}", "}", " ", "\n", "]", ":1", ",\"z\":\"\"", NULL};
    int read = 0;
    for (int round = 0; round < 5 * ROUNDS; round++) {
        auto_buf struct buf text = BUF(MIB);
        buf_printf(&text, "%s%02000d", before[any_below(COUNT(before))], round);
        any_pieces(&text, 1, within);
        buf_add_str(&text, "\"");
        any_pieces(&text, 3, after);

        struct error err;
        auto_free char *exact = unit_exact_copy(text.data, text.len);
        json_auto_t *ours = json_read_object(exact, text.len, &err);
        json_auto_t *theirs = json_loadb(exact, text.len, 0, NULL);
        assert_true(theirs ? json_equal(ours, theirs) : !ours);
        read += ours != NULL;
    }
    assert_true(read > 100);
}
