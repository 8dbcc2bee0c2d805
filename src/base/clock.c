#include "base/clock.h"

#include <ctype.h>
#include <limits.h>
#include <poll.h>
#include <time.h>

#include "base/util.h"

static int64_t read_clock_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t clock_now_ms(void)
{
    return read_clock_us(CLOCK_REALTIME) / 1000;
}

int64_t clock_steady_ms(void)
{
    return clock_steady_us() / 1000;
}

int64_t clock_steady_us(void)
{
    return read_clock_us(CLOCK_MONOTONIC);
}

int clock_poll_timeout(int64_t deadline)
{
    if (deadline == NEVER)
        return -1;
    int64_t left = deadline - clock_steady_ms();
    return (int)MAX(0, MIN(left, INT_MAX));
}

void clock_sleep_ms(int ms)
{
    poll(NULL, 0, ms);
}

struct clock_text clock_format(int64_t ms)
{
    /* A file's time can be anything, and the format holds only four-digit years. */
    const int64_t year_1000 = -30610224000000, year_9999 = 253402300799999;
    ms = MAX(year_1000, MIN(ms, year_9999));
    int fraction = (int)((ms % 1000 + 1000) % 1000);
    time_t seconds = (ms - fraction) / 1000;

    struct tm parts;
    struct clock_text out;
    gmtime_r(&seconds, &parts);
    size_t len = strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%S", &parts);
    snprintf(out.text + len, sizeof out.text - len, ".%03dZ", fraction);
    return out;
}

bool clock_parse(const char *text, int64_t *ms)
{
    struct tm parts = {0}, zone = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &parts);
    if (!rest)
        return false;

    int64_t fraction = 0;
    if (*rest == '.') {
        int64_t weight = 100;
        for (rest++; isdigit((unsigned char)*rest); rest++, weight /= 10)
            fraction += (*rest - '0') * weight;
    }
    rest = strptime(rest, "%z", &zone);
    if (!rest || *rest)
        return false;
    *ms = (timegm(&parts) - zone.tm_gmtoff) * 1000 + fraction;
    return true;
}
