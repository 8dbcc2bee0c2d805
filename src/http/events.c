#include "http/events.h"

#include "base/text.h"

void events_free(struct events *events)
{
    buf_free(&events->data);
    buf_free(&events->line);
}

/* A line ends with CR, LF or both. */
static int read_line(struct events *events, struct error *err)
{
    struct span *unread = &events->unread;
    buf_clear(&events->line);
    for (;;) {
        int more = unread->len > 0 ? 1 : source_read(events->stream, unread, err);
        if (more <= 0) {
            unread->len = 0;
            return more;
        }
        size_t start = events->after_return && *unread->bytes == '\n', end = start;
        while (end < unread->len && unread->bytes[end] != '\n' && unread->bytes[end] != '\r')
            end++;
        buf_add(&events->line, unread->bytes + start, end - start);
        bool is_whole = end < unread->len;
        events->after_return = is_whole && unread->bytes[end] == '\r';
        *unread = (struct span){unread->bytes + end + is_whole, unread->len - end - is_whole};
        if (buf_check(&events->line, "the server's message", err) < 0)
            return -1;
        if (is_whole)
            return 1;
    }
}

static const char *field(const struct events *events, const char *name)
{
    const char *value = text_after(buf_str(&events->line), name);
    return value ? value + (*value == ' ') : NULL;
}

int events_next(struct events *events, struct error *err)
{
    char id[sizeof events->last_id];
    memcpy(id, events->last_id, sizeof id);
    buf_clear(&events->data);
    int more;
    while ((more = read_line(events, err)) > 0) {
        const char *value;
        if ((value = field(events, "data:")))
            buf_printf(&events->data, "%s%s", events->data.len ? "\n" : "", value);
        else if ((value = field(events, "id:")) && !text_format(id, sizeof id, "%s", value))
            *id = '\0';
        else if ((value = field(events, "retry:")))
            text_to_int(value, 0, INT32_MAX, &events->retry_ms);
        if (buf_check(&events->data, "the server's message", err) < 0)
            return -1;
        if (events->line.len > 0)
            continue;
        memcpy(events->last_id, id, sizeof id);
        if (events->data.len > 0)
            return 1;
    }
    return more;
}
