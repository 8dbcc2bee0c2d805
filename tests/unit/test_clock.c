#include "unit.h"

#include <limits.h>

#include "base/clock.h"

TEST(times_are_shown_in_utc_with_milliseconds)
{
    assert_string_equal(clock_format(0).text, "1970-01-01T00:00:00.000Z");
    assert_string_equal(clock_format(1700000000007).text, "2023-11-14T22:13:20.007Z");
    assert_string_equal(clock_format(-1).text, "1969-12-31T23:59:59.999Z");
}

TEST(an_absurd_time_still_has_a_four_digit_year)
{
    assert_string_equal(clock_format(INT64_MAX).text, "9999-12-31T23:59:59.999Z");
    assert_string_equal(clock_format(INT64_MIN).text, "1000-01-01T00:00:00.000Z");
}

TEST(a_time_may_have_any_offset_and_any_precision)
{
    static const char *const same_moment[] = {
        "2023-11-14T22:13:20.5Z",
        "2023-11-14T22:13:20.500999999Z",
        "2023-11-15T03:43:20.500+05:30",
        "2023-11-14T14:13:20.50-08:00",
    };
    foreach_case (text, same_moment) {
        int64_t ms = 0;
        assert_true(clock_parse(*text, &ms));
        assert_int_equal(ms, 1700000000500);
    }
}

TEST(a_partial_or_impossible_time_is_refused)
{
    static const char *const refused[] = {
        "",
        "1700000000",
        "2023-11-14",
        "2023-11-14T22:13:20",
        "2023-11-14T22:13:20Z and more",
        "2023-13-14T22:13:20Z",
        "2023-11-14T25:13:20Z",
    };
    int64_t ms;
    foreach_case (text, refused)
        assert_false(clock_parse(*text, &ms));
}

TEST(any_time_survives_being_shown_and_parsed)
{
    const int64_t year_1000 = -30610224000000, year_9999 = 253402300799999;
    for (int round = 0; round < ROUNDS; round++) {
        int64_t parsed = 0, ms = year_1000 + (int64_t)any_below(year_9999 - year_1000);
        assert_true(clock_parse(clock_format(ms).text, &parsed));
        assert_int_equal(parsed, ms);
    }
}

TEST(only_never_makes_poll_wait_for_ever)
{
    int64_t now = clock_steady_ms();
    assert_int_equal(clock_poll_timeout(NEVER), -1);
    assert_int_equal(clock_poll_timeout(NEVER - 1), INT_MAX);
    assert_int_equal(clock_poll_timeout(now - 1), 0);
    assert_in_range(clock_poll_timeout(now + 1000000), 1, 1000000);
}
