/* Streams of JSON: Connect's envelopes, server-sent events, and the JSON itself. */
#include "fuzz.h"

#include "api/e2b/envelope.h"
#include "http/events.h"

#define MESSAGE_MAX KIB

/* Its account is a stream of envelopes too, up to any error. */
static int copy_envelopes(struct source *stream, size_t max_len, struct buf *out, struct error *err)
{
    auto_buf struct buf pending = FUZZ_BUF;
    json_t *message;
    int result;
    while ((result = envelope_read(stream, &pending, max_len, &message, err)) > 0) {
        CHECK(json_is_object(message));
        size_t begun = envelope_begin(out, ENVELOPE_MESSAGE);
        json_append(out, message);
        envelope_end(out, begun);
    }
    return result;
}

static void read_all_envelopes(struct source *stream, const void *context, struct buf *account)
{
    struct error err, unused;
    int result = copy_envelopes(stream, MESSAGE_MAX, account, &err);

    auto_buf struct buf again = FUZZ_BUF;
    struct span_source written = SPAN_SOURCE(buf_str(account), account->len);
    CHECK(copy_envelopes(&written.source, MIB, &again, &unused) == 0);
    CHECK(fuzz_same(span_of(&again), span_of(account)));
    buf_add_str(account, result < 0 ? err.message : "the end");
}

static void read_envelopes(struct span input)
{
    fuzz_compare_cuts(input, read_all_envelopes, NULL);
}

static void read_all_events(struct source *stream, const void *context, struct buf *account)
{
    auto_events struct events events = EVENTS(stream, MESSAGE_MAX);
    struct error err;
    int result;
    while ((result = events_next(&events, &err)) > 0) {
        CHECK(events.data.len > 0 && events.data.len <= MESSAGE_MAX);
        CHECK(!strpbrk(events.last_id, "\r\n") && events.retry_ms >= 0);
        buf_printf(account, "[%s][%s][%d]", events.data.data, events.last_id, (int)events.retry_ms);
    }
    buf_add_str(account, result < 0 ? err.message : events.last_id);
}

static void read_events(struct span input)
{
    fuzz_compare_cuts(input, read_all_events, NULL);
}

static void read_json(struct span input)
{
    struct error err;
    json_auto_t *object = json_read_object(input.bytes, input.len, &err),
                *value = json_read_any(input.bytes, input.len, &err);
    CHECK(!object || json_equal(object, value));
    if (!value)
        return;

    auto_buf struct buf text = FUZZ_BUF;
    json_append(&text, json_incref(value));
    json_auto_t *again = json_read_any(buf_str(&text), text.len, &err);
    CHECK(json_equal(value, again));

    int64_t number = 0;
    if (member_int(object, "n", INT64_MIN, INT64_MAX - 1, &number, &err) == 0)
        CHECK(number < INT64_MAX);
}

FUZZ_TARGET("envelopes", {'c', read_envelopes}, {'e', read_events}, {'j', read_json})
