#include "unit.h"

#include <sys/mman.h>

#include "base/log.h"
#include "base/text.h"
#include "http/json.h"

static char logged[64 * KIB];

static void capture(void (*act)(void))
{
    auto_fd int file = memfd_create("log", MFD_CLOEXEC), before = dup(STDERR_FILENO);
    assert_int_equal(dup2(file, STDERR_FILENO), STDERR_FILENO);
    act();
    assert_int_equal(dup2(before, STDERR_FILENO), STDERR_FILENO);
    ssize_t len = pread(file, logged, sizeof logged - 1, 0);
    assert_true(len >= 0);
    logged[len] = '\0';
}

static int count(const char *text)
{
    int found = 0;
    for (const char *at = logged; (at = strstr(at, text)); at++)
        found++;
    return found;
}

static void complain_at_length(void)
{
    for (int i = 0; i < 10 * LOG_BURST; i++) {
        log_warning("try %d has failed", i);
        log_info("news");
    }
    log_warning("something else");
}

TEST(a_complaint_that_keeps_coming_is_cut_short_and_silences_no_other)
{
    capture(complain_at_length);
    assert_int_equal(count("has failed"), LOG_BURST);
    assert_int_equal(count("left out"), 1);
    assert_int_equal(count("something else"), 1);
    assert_int_equal(count("news"), 10 * LOG_BURST);
}

static void complain_now_and_later(void)
{
    struct log_site site = {0};
    for (int i = 0; i < 2 * LOG_BURST; i++)
        log_line(&site, "error", "now");
    site.began_ms -= 60000;
    log_line(&site, "error", "later");
}

TEST(it_is_heard_again_after_a_minute)
{
    capture(complain_now_and_later);
    assert_int_equal(count("later"), 1);
}

static void say_the_worst(void)
{
    char quotes[2 * KIB] = {0};
    memset(quotes, '"', sizeof quotes - 1);
    log_format = LOG_JSON;
    log_request_id = "id";
    log_fields(NULL, "info",
               (struct log_field[]){{"long", .text = quotes}, {"n", .number = -1}, {0}},
               "\\ \n \xff \xc3\xa9 %s", quotes);
    log_request_id = NULL;
    log_format = LOG_TEXT;
}

TEST(a_line_of_json_is_whole_whatever_it_quotes)
{
    capture(say_the_worst);
    json_auto_t *line = json_loads(logged, 0, NULL);
    assert_non_null(text_after(member_text(line, "message"), "\\ ? ? \xc3\xa9 \"\""));
    assert_int_equal(json_integer_value(json_object_get(line, "n")), -1);
    assert_string_equal(member_text(line, "request_id"), "id");
}
