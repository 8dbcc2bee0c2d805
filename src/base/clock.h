/* Time, in milliseconds. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define NEVER INT64_MAX

struct clock_text {
    char text[40];
};

/* Since the Unix epoch: for times that are stored or shown. */
int64_t clock_now_ms(void);

/* Never steps: for the deadlines of waits. */
int64_t clock_steady_ms(void);
int64_t clock_steady_us(void);

/* The timeout to give poll() so that it returns at a steady deadline, which may be NEVER. */
int clock_poll_timeout(int64_t deadline);

void clock_sleep_ms(int ms);

/* RFC 3339, in UTC, with milliseconds. */
struct clock_text clock_format(int64_t ms);

/* RFC 3339, with any offset and any number of decimals. */
bool clock_parse(const char *text, int64_t *ms);
