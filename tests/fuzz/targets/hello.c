/* The TLS ClientHello, by whose name a sandbox's connection is judged. */
#include "fuzz.h"

#include "egress/hello.h"

static enum hello_state check_hello(struct span bytes, struct hello *hello)
{
    enum hello_state state = hello_read(bytes, hello);
    if (state == HELLO_WHOLE && *hello->name) {
        char again[DOMAIN_SIZE];
        CHECK(domain_read(hello->name, strlen(hello->name), again));
        CHECK(text_equal(again, hello->name));
    }
    return state;
}

/* A verdict on the first bytes is not changed by those that follow. */
static void read_records(struct span input)
{
    struct hello hello, early;
    enum hello_state state = check_hello(input, &hello);
    size_t cut = input.len > 0 ? (uint8_t)input.bytes[input.len - 1] * input.len / 256 : 0;
    enum hello_state early_state = check_hello((struct span){input.bytes, cut}, &early);
    CHECK(early_state == HELLO_PARTIAL || early_state == state);
    if (early_state == HELLO_WHOLE)
        CHECK(text_equal(early.name, hello.name) && early.speaks_http1 == hello.speaks_http1);
}

static void add_number(struct buf *out, size_t number)
{
    buf_add(out, (uint8_t[]){(uint8_t)(number >> 8), (uint8_t)number}, 2);
}

static void add_extension(struct buf *out, size_t type, struct span contents)
{
    add_number(out, type);
    add_number(out, contents.len);
    buf_add(out, contents.bytes, contents.len);
}

/* OpenSSL gives the fuzzer no coverage to learn its lengths from, so these are filled in around the
 * two extensions that hutch reads: the server's name, "|", and the protocols. */
static void read_extensions(struct span input)
{
    static const char start[] = "\x03\x03"
                                "0123456789abcdef0123456789abcdef"
                                "\0\0\x02\x13\x01\x01\0";
    input.len = MIN(input.len, 8 * KIB);
    const struct span name = fuzz_take(&input, "|");
    auto_buf struct buf extensions = FUZZ_BUF, record = FUZZ_BUF;
    add_extension(&extensions, 0, name);
    if (input.len > 0)
        add_extension(&extensions, 16, input);

    size_t len = sizeof start - 1 + 2 + extensions.len;
    buf_add(&record, "\x16\x03\x01", 3);
    add_number(&record, 4 + len);
    buf_add(&record, "\x01\0", 2);
    add_number(&record, len);
    buf_add(&record, start, sizeof start - 1);
    add_number(&record, extensions.len);
    buf_add(&record, extensions.data, extensions.len);

    struct hello hello;
    CHECK(check_hello(span_of(&record), &hello) == HELLO_WHOLE);
    CHECK(input.len > 0 || hello.speaks_http1);
    if (*hello.name)
        CHECK(name.len >= 5 + strlen(hello.name) &&
              strncasecmp(name.bytes + 5, hello.name, strlen(hello.name)) == 0);
}

FUZZ_TARGET("hello", {'r', read_records}, {'x', read_extensions})
