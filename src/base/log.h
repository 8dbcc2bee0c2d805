/* Lines for the operator, on standard error. Never log a key, a token or a sandbox's variables. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

#include "base/util.h"

/* A lasting fault is met by every request and every retry, and the log may be on the disk that is
 * full. So each place in the code may complain only this often in a minute. */
#define LOG_BURST 30

struct log_site {
    _Atomic int64_t began_ms;
    _Atomic int64_t count;
};

/* With no `site`, there is no limit. */
void log_line(struct log_site *site, const char *level, const char *format, ...) PRINTF(3, 4);

#define log_sparingly(...)                                                                         \
    do {                                                                                           \
        static struct log_site this_site;                                                          \
        log_line(&this_site, __VA_ARGS__);                                                         \
    } while (0)

#define log_info(...) log_line(NULL, "info", __VA_ARGS__)
#define log_warning(...) log_sparingly("warning", __VA_ARGS__)
#define log_error(...) log_sparingly("error", __VA_ARGS__)
