#include "unit.h"

#include "fuzz.h"
#include "http/reader.h"

#define MESSAGES 3

static const struct wait no_wait = {.deadline = 0, .caller = -1};

static void add_request(struct buf *out, int number, const struct buf *body)
{
    buf_printf(out, "POST /%d HTTP/1.1\r\nName:  a b \r\n", number);
    if (any_below(2)) {
        buf_printf(out, "Content-Length: %zu\r\n\r\n", body->len);
        buf_add(out, buf_str(body), body->len);
        return;
    }
    buf_add_str(out, "Transfer-Encoding: chunked\r\n\r\n");
    struct trickle chunks = trickle_of(buf_str(body), body->len);
    struct error err;
    for (struct span chunk; source_read(&chunks.source, &chunk, &err) > 0;) {
        buf_printf(out, "%zx\r\n", chunk.len);
        buf_add(out, chunk.bytes, chunk.len);
        buf_add_str(out, "\r\n");
    }
    buf_add_str(out, any_below(2) ? "0\r\n\r\n" : "0\r\nLate: x\r\n\r\n");
}

static void expect_request(struct http_reader *reader, struct feeder *feeder, int number,
                           const struct buf *expected)
{
    struct error err;
    http_expect_message(reader);
    while (http_read_head(reader, no_wait, &err) < 0) {
        assert_int_equal(err.kind, ERROR_TIMEOUT);
        feeder_feed(feeder);
    }
    auto_buf struct buf body = BUF(MIB);
    struct span piece;
    for (int more; (more = http_read_body(reader, &piece, no_wait, &err)) != 0;) {
        if (more > 0) {
            buf_add(&body, piece.bytes, piece.len);
        } else {
            assert_int_equal(err.kind, ERROR_TIMEOUT);
            feeder_feed(feeder);
        }
    }
    assert_same_bytes(&body, expected);
    assert_int_equal(reader->target[1], '0' + number);
    assert_int_equal(reader->header_count, 2);
    assert_string_equal(http_find_header(reader, "name"), "a b");
}

TEST(any_run_of_requests_arrives_exactly_however_it_is_framed_and_cut)
{
    static const char *const pieces[] = {"a", "\r\n", "0\r\n\r\n", "GET / HTTP/1.1\r\n\r\n", NULL};
    for (int round = 0; round < ROUNDS / 10; round++) {
        auto_buf struct buf sent = BUF(MIB);
        struct buf bodies[MESSAGES];
        for (int i = 0; i < MESSAGES; i++) {
            bodies[i] = BUF(MIB);
            any_pieces(&bodies[i], 20, pieces);
            add_request(&sent, i, &bodies[i]);
        }
        struct trickle stream = trickle_of(sent.data, sent.len);
        auto_feeder struct feeder feeder;
        auto_transport struct transport transport = TRANSPORT(feeder_open(&feeder, &stream.source));
        auto_reader struct http_reader reader;
        http_reader_init(&reader, &transport, HTTP_REQUEST);
        for (int i = 0; i < MESSAGES; i++) {
            expect_request(&reader, &feeder, i, &bodies[i]);
            buf_free(&bodies[i]);
        }
    }
}
