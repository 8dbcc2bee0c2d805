#include "unit.h"

#include "http/events.h"

TEST(events_are_the_same_however_the_stream_is_cut)
{
    static const char text[] = ": comment\r\nid: 1\r\nretry: 5\r\ndata:\r\n\r\n"
                               "event: message\ndata: a\ndata:  b\n\n"
                               "id:2\rdata:c\r\r"
                               "id: 3\ndata: unfinished\n";
    for (int round = 0; round < 200; round++) {
        struct error err;
        struct trickle trickle = trickle_of(text, strlen(text));
        auto_events struct events events = EVENTS(&trickle.source, KIB);
        assert_int_equal(events_next(&events, &err), 1);
        assert_string_equal(events.data.data, "a\n b");
        assert_int_equal(events_next(&events, &err), 1);
        assert_string_equal(events.data.data, "c");
        assert_int_equal(events_next(&events, &err), 0);
        assert_string_equal(events.last_id, "2");
        assert_int_equal(events.retry_ms, 5);
    }
}

TEST(an_event_is_bounded_whether_it_has_one_line_or_many)
{
    static const char *const texts[] = {"data: 0123456789abcdef\n\n",
                                        "data: 012345\ndata: 012345\ndata: 012345\n\n"};
    for (size_t i = 0; i < COUNT(texts); i++) {
        struct error err;
        struct span_source text = SPAN_SOURCE(texts[i], strlen(texts[i]));
        auto_events struct events events = EVENTS(&text.source, 16);
        assert_int_equal(events_next(&events, &err), -1);
        assert_int_equal(err.kind, ERROR_TOO_LARGE);
    }
}
