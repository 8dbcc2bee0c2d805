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

enum log_format {
    LOG_TEXT,
    LOG_JSON,
};

/* Set it before there are threads. */
extern enum log_format log_format;

/* Of the request that this thread is handling, or NULL. Each of its lines has it. */
extern _Thread_local const char *log_request_id;

/* It has the text, unless that is NULL. One whose text is empty is left out. */
struct log_field {
    const char *name;
    const char *text;
    int64_t number;
};

/* With no `site`, there is no limit. A few `fields` may be given, up to one that has no name. */
void log_fields(struct log_site *site, const char *level, const struct log_field *fields,
                const char *format, ...) PRINTF(4, 5);

#define log_line(site, level, ...) log_fields(site, level, NULL, __VA_ARGS__)

#define log_sparingly(...)                                                                         \
    do {                                                                                           \
        static struct log_site this_site;                                                          \
        log_line(&this_site, __VA_ARGS__);                                                         \
    } while (0)

#define log_info(...) log_line(NULL, "info", __VA_ARGS__)
#define log_warning(...) log_sparingly("warning", __VA_ARGS__)
#define log_error(...) log_sparingly("error", __VA_ARGS__)
