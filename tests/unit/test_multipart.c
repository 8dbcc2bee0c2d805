#include "unit.h"

#include "http/multipart.h"

#define TYPE "multipart/form-data; boundary=edge"
#define PART(parameters) "--edge\r\nContent-Disposition: form-data; " parameters "\r\n\r\n"
#define END "\r\n--edge--"

/* Appends "[name|filename]contents" for each part. */
static int describe(const char *type, struct span body, struct buf *out, struct error *err)
{
    struct trickle trickle = trickle_of(body.bytes, body.len);
    auto_multipart struct multipart parts;
    int result = multipart_open(&parts, &trickle.source, type, err);
    while (result == 0 && (result = multipart_next(&parts, err)) > 0) {
        buf_printf(out, "[%s|%s]", buf_str(&parts.name), buf_str(&parts.filename));
        result = unit_drain(&parts.contents, out, err);
    }
    return result;
}

static struct span span_of(const char *text)
{
    return (struct span){text, strlen(text)};
}

/* A body whose contents keep coming close to the boundary, and its description. */
static void add_any_body(struct buf *body, struct buf *description)
{
    static const char *const near_misses[] = {"\r\n",      "\r",      "--", "-",
                                              "\r\n--edg", "x--edge", NULL};
    for (size_t left = 1 + any_below(3); left > 0; left--) {
        auto_buf struct buf contents = BUF(KIB);
        any_pieces(&contents, 10, near_misses);
        any_bytes(&contents, any_below(2) * 50);
        if (memmem(buf_str(&contents), contents.len, "\r\n--edge", 8))
            buf_clear(&contents);

        buf_printf(body, PART("name=file; filename=%zu"), left);
        buf_add(body, contents.data, contents.len);
        buf_add_str(body, left > 1 ? "\r\n" : END);
        buf_printf(description, "[file|%zu]", left);
        buf_add(description, contents.data, contents.len);
    }
}

TEST(names_are_read_as_each_client_writes_them)
{
    static const struct {
        const char *body, *expected;
    } examples[] = {
        {PART("name=\"file\"") "text" END, "[file|]text"},
        {PART("filename=\"/a/📄 50%25+.txt\"; NAME=file") END, "[file|/a/📄 50%25+.txt]"},
        {PART("filename=\"a; name=b\"; name=\"file\"") END, "[file|a; name=b]"},
        {PART("name=file; filename=\"%22a%0Ab%22\"") END, "[file|\"a\nb\"]"},
        {PART("name=file; filename=\"a\\b\\\\c\\\"d\"") END, "[file|a\\b\\c\"d]"},
        {"preamble\r\n" PART("name=a") "1" END "\r\nepilogue", "[a|]1"},
        {"--edge\r\n\r\nno headers" END, "[|]no headers"},
    };
    foreach_case (example, examples) {
        struct error err;
        auto_buf struct buf seen = BUF(KIB);
        assert_int_equal(describe(TYPE, span_of(example->body), &seen, &err), 0);
        assert_string_equal(buf_str(&seen), example->expected);
    }
}

TEST(a_boundary_must_be_named_and_may_be_quoted)
{
    struct error err;
    auto_buf struct buf seen = BUF(KIB), too_long = BUF(KIB);
    struct span body = span_of(PART("name=a") END);
    assert_int_equal(describe("multipart/form-data; a=b; Boundary=\"edge\"", body, &seen, &err), 0);

    buf_printf(&too_long, "multipart/form-data; boundary=%0100d", 0);
    assert_error(describe(too_long.data, body, &seen, &err), err, ERROR_INVALID, "70 characters");
    assert_error(describe("multipart/form-data", body, &seen, &err), err, ERROR_INVALID,
                 "must name");
}

TEST(a_filename_with_no_closing_quote_is_refused)
{
    struct error err;
    auto_buf struct buf seen = BUF(KIB);
    struct span body = span_of(PART("name=file; filename=\"cut") END);
    assert_error(describe(TYPE, body, &seen, &err), err, ERROR_INVALID, "closing quote");
}

TEST(endless_headers_are_refused)
{
    struct error err;
    auto_buf struct buf body = BUF(MIB), seen = BUF(KIB);
    buf_printf(&body, PART("name=%020000d") END, 0);
    assert_error(describe(TYPE, span_of(body.data), &seen, &err), err, ERROR_INVALID, "16 KiB");
}

TEST(any_contents_arrive_exactly_however_the_body_is_cut)
{
    for (int round = 0; round < ROUNDS; round++) {
        struct error err;
        auto_buf struct buf body = BUF(MIB), expected = BUF(MIB), seen = BUF(MIB);
        add_any_body(&body, &expected);
        assert_int_equal(describe(TYPE, (struct span){body.data, body.len}, &seen, &err), 0);
        assert_same_bytes(&seen, &expected);
    }
}

TEST(any_body_cut_short_is_an_error)
{
    for (int round = 0; round < ROUNDS; round++) {
        struct error err;
        auto_buf struct buf body = BUF(MIB), unused = BUF(MIB);
        add_any_body(&body, &unused);
        struct span start = {body.data, any_below(body.len)};
        assert_error(describe(TYPE, start, &unused, &err), err, ERROR_INVALID, "closing boundary");
    }
}

TEST(any_jumble_of_parameters_is_refused_or_leaves_the_contents_alone)
{
    static const char *const pieces[] = {"name", "filename", "=",   "\"", "\\",
                                         ";",    " ",        "%22", "%0", NULL};
    for (int round = 0; round < ROUNDS; round++) {
        struct error err;
        auto_buf struct buf parameters = BUF(KIB), body = BUF(KIB), seen = BUF(KIB);
        any_pieces(&parameters, 12, pieces);
        buf_printf(&body, PART("%s") "contents" END, buf_str(&parameters));
        if (describe(TYPE, span_of(body.data), &seen, &err) < 0)
            assert_error(-1, err, ERROR_INVALID, "closing quote");
        else
            assert_string_equal(strchr(seen.data, ']'), "]contents");
    }
}
