#include "base/buf.h"

#include <stdarg.h>
#include <string.h>

void buf_free(struct buf *buf)
{
    free(buf->data);
    *buf = BUF(buf->limit);
}

void buf_clear(struct buf *buf)
{
    buf_drop(buf, buf->len);
    buf->failed = false;
}

char *buf_reserve(struct buf *buf, size_t len)
{
    if (buf->failed || len > buf->limit - buf->len) {
        buf->failed = true;
        return NULL;
    }
    size_t needed = buf->len + len + 1;
    if (needed > buf->capacity) {
        size_t capacity = MAX(needed, MIN(2 * buf->capacity + 256, buf->limit + 1));
        char *data = realloc(buf->data, capacity);
        if (!data) {
            buf->failed = true;
            return NULL;
        }
        data[buf->len] = '\0';
        buf->data = data;
        buf->capacity = capacity;
    }
    return buf->data + buf->len;
}

void buf_commit(struct buf *buf, size_t len)
{
    buf->len += len;
    buf->data[buf->len] = '\0';
}

void buf_add(struct buf *buf, const void *bytes, size_t len)
{
    char *room = len ? buf_reserve(buf, len) : NULL;
    if (room) {
        memcpy(room, bytes, len);
        buf_commit(buf, len);
    }
}

void buf_add_str(struct buf *buf, const char *text)
{
    buf_add(buf, text, strlen(text));
}

void buf_printf(struct buf *buf, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    size_t len = (size_t)vsnprintf(NULL, 0, format, args);
    va_end(args);

    char *room = buf_reserve(buf, len);
    if (room) {
        va_start(args, format);
        vsnprintf(room, len + 1, format, args);
        va_end(args);
        buf_commit(buf, len);
    }
}

void buf_drop(struct buf *buf, size_t len)
{
    if (len == 0)
        return;
    buf->len -= len;
    memmove(buf->data, buf->data + len, buf->len);
    buf->data[buf->len] = '\0';
}

const char *buf_str(const struct buf *buf)
{
    return buf->data ? buf->data : "";
}

int buf_check(const struct buf *buf, const char *what, struct error *err)
{
    if (!buf->failed)
        return 0;
    if (buf->limit >= MIB)
        return error_set(err, ERROR_TOO_LARGE, "%s is larger than %zu MiB", what, buf->limit / MIB);
    return error_set(err, ERROR_TOO_LARGE, "%s is larger than %zu bytes", what, buf->limit);
}
