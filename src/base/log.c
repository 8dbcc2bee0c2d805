#include "base/log.h"

#include <stdarg.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

void log_line(const char *level, const char *format, ...)
{
    char message[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    text_defuse(message); /* it may quote a client or a guest */

    /* One write, so that lines from several threads and processes do not mix. */
    char line[sizeof message + 64];
    int len = snprintf(line, sizeof line, "%s %s: %s\n", clock_format(clock_now_ms()).text, level,
                       message);
    (void)file_write_all(STDERR_FILENO, line, (size_t)len);
}
