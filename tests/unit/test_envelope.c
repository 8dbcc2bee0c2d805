#include "unit.h"

#include "api/e2b/envelope.h"

#define BYTES(literal)                                                                             \
    {                                                                                              \
        literal, sizeof(literal) - 1                                                               \
    }

TEST(messages_arrive_whole_however_the_stream_is_cut)
{
    auto_buf struct buf stream = BUF(MIB), pending = BUF(MIB);
    for (int number = 0; number < 100; number++) {
        size_t begun = envelope_begin(&stream, ENVELOPE_MESSAGE);
        buf_printf(&stream, "{\"n\":%*d}", (int)any_below(300), number);
        envelope_end(&stream, begun);
    }

    for (int round = 0; round < 50; round++) {
        struct error err;
        struct trickle body = trickle_of(stream.data, stream.len);
        int received = 0, result;
        for (json_t *message;
             (result = envelope_read(&body.source, &pending, MIB, &message, &err)) > 0;
             json_decref(message))
            assert_int_equal(json_integer_value(json_object_get(message, "n")), received++);
        assert_int_equal(result, 0);
        assert_int_equal(received, 100);
    }
}

TEST(a_bad_envelope_is_refused_with_its_fault)
{
    static const struct {
        struct span stream;
        enum error_kind kind;
        const char *words;
    } examples[] = {
        {BYTES("\0\0\0"), ERROR_INVALID, "middle of a message"},
        {BYTES("\0\0\0\0\3{}"), ERROR_INVALID, "middle of a message"},
        {BYTES("\1\0\0\0\2{}"), ERROR_INVALID, "compressed"},
        {BYTES("\0\0\0\0\2[]"), ERROR_INVALID, "must be an object"},
        {BYTES("\0\xff\xff\xff\xff"), ERROR_TOO_LARGE, "1 MiB"},
    };
    foreach_case (example, examples) {
        struct error err;
        json_t *message;
        auto_buf struct buf pending = BUF(2 * MIB);
        struct trickle body = trickle_of(example->stream.bytes, example->stream.len);
        assert_error(envelope_read(&body.source, &pending, MIB, &message, &err), err, example->kind,
                     example->words);
    }
}
