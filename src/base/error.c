#include "base/error.h"

#include <ctype.h>
#include <stdarg.h>
#include <string.h>

static enum error_kind kind_of_errno(int number)
{
    switch (number) {
    case ENOENT:
        return ERROR_NOT_FOUND;
    case EEXIST:
    case ENOTEMPTY:
        return ERROR_EXISTS;
    case EACCES:
    case EPERM:
    case EROFS:
        return ERROR_FORBIDDEN;
    case ENOSPC:
    case EDQUOT:
        return ERROR_NO_SPACE;
    case EBUSY:
    case EINVAL:
    case EISDIR:
    case ELOOP:
    case ENAMETOOLONG:
    case ENOTDIR:
    case ENXIO:
    case ETXTBSY:
    case EXDEV:
        return ERROR_INVALID;
    default:
        return ERROR_INTERNAL;
    }
}

/* Writes "<format>: <cause>". When both do not fit, the cause is the part worth keeping. */
static PRINTF(3, 0) void compose(struct error *err, const char *cause, const char *format,
                                 va_list args)
{
    char context[sizeof err->message];
    vsnprintf(context, sizeof context, format, args);
    int cause_len = (int)MIN(strlen(cause), sizeof context - 100);
    int room = (int)sizeof context - cause_len - 3;
    if (snprintf(err->message, sizeof err->message, "%.*s: %.*s", room, context, cause_len, cause) <
        0)
        err->message[0] = '\0';
}

void error_fill(struct error *err, enum error_kind kind, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    err->kind = kind;
    vsnprintf(err->message, sizeof err->message, format, args);
    va_end(args);
}

void error_fill_errno(struct error *err, int kind, const char *format, ...)
{
    int number = errno;
    const char *text = strerrordesc_np(number);
    char cause[128];
    snprintf(cause, sizeof cause, "%s", text ? text : "unknown error");
    if (islower((unsigned char)cause[1]))
        cause[0] = (char)tolower((unsigned char)cause[0]);

    va_list args;
    va_start(args, format);
    err->kind = kind < 0 ? kind_of_errno(number) : (enum error_kind)kind;
    if (number == EMFILE || number == ENFILE) /* nobody's mistake, and it passes */
        err->kind = ERROR_UNAVAILABLE;
    compose(err, cause, format, args);
    va_end(args);
    errno = number;
}

void error_prefix(struct error *err, const char *format, ...)
{
    struct error cause = *err;
    va_list args;
    va_start(args, format);
    compose(err, cause.message, format, args);
    va_end(args);
}
