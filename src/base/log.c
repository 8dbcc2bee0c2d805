#include "base/log.h"

#include <stdarg.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#define PERIOD_MS 60000

/* Takes no lock, since a process may log between fork and exec. */
static int64_t count_line(struct log_site *site)
{
    int64_t now = clock_steady_ms(), began = site->began_ms;
    if ((!began || now - began >= PERIOD_MS) &&
        atomic_compare_exchange_strong(&site->began_ms, &began, now))
        site->count = 0;
    return ++site->count;
}

void log_line(struct log_site *site, const char *level, const char *format, ...)
{
    int64_t count = site ? count_line(site) : 0;
    if (count > LOG_BURST)
        return;

    char message[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    text_defuse(message); /* it may quote a client or a guest */

    /* One write, so that lines from several threads and processes do not mix. */
    char line[sizeof message + 128];
    int len =
        snprintf(line, sizeof line, "%s %s: %s%s\n", clock_format(clock_now_ms()).text, level,
                 message, count == LOG_BURST ? " (more like this are left out for a minute)" : "");
    (void)file_write_all(STDERR_FILENO, line, (size_t)len);
}
