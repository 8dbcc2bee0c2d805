#include "base/notice.h"

#include <stdarg.h>

#include "base/text.h"

void notice(const char *format, ...)
{
    char message[1024];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);

    /* A stray byte can be a control character too, to a terminal that is not strict. */
    auto_buf struct buf line = BUF(4 * sizeof message);
    text_defuse(message);
    text_add_utf8(&line, message);
    fprintf(stderr, "hutch: %s\n", buf_str(&line));
}
