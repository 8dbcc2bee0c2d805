#include "tools/prose.h"

#include "base/text.h"

static void append(char *text, size_t size, const char *more)
{
    size_t len = strlen(text);
    if (!text_format(text + len, size - len, "%s", more))
        text[len] = '\0';
}

static void start_line(struct prose *prose)
{
    for (; prose->breaks > 0 && prose->text.len > 0; prose->breaks--)
        buf_add_str(&prose->text, "\n");
    size_t margin = strlen(prose->margin);
    buf_add(&prose->text, prose->margin, margin - MIN(margin, strlen(prose->bullet)));
    buf_add_str(&prose->text, prose->bullet);
    *prose->bullet = '\0';
}

static void add(struct prose *prose, const char *bytes, size_t len)
{
    if (prose->breaks > 0 || prose->text.len == 0)
        start_line(prose);
    else if (prose->space)
        buf_add_str(&prose->text, " ");
    buf_add_str(&prose->text, prose->opening);
    buf_add(&prose->text, bytes, len);
    *prose->opening = '\0';
    prose->breaks = 0;
    prose->space = false;
}

void prose_break(struct prose *prose, int breaks)
{
    prose->breaks = MAX(prose->breaks, breaks);
}

/* The length of the white space at `at`. Control characters and U+00A0 count. */
static size_t space_at(const char *at, const char *end)
{
    if (end - at >= 2 && memcmp(at, "\u00a0", 2) == 0)
        return 2;
    return (unsigned char)*at <= ' ';
}

void prose_add_words(struct prose *prose, struct span words)
{
    for (const char *at = words.bytes, *end = at + words.len; at < end;) {
        const char *word = at;
        while (at < end && !space_at(at, end))
            at++;
        if (at > word)
            add(prose, word, (size_t)(at - word));
        if (at < end) {
            at += space_at(at, end);
            prose->space = true;
        }
    }
}

void prose_add_verbatim(struct prose *prose, struct span lines)
{
    for (const char *at = lines.bytes, *end = at + lines.len; at < end; at++) {
        if (*at == '\n')
            prose->breaks++;
        else if (*at != '\r' && *at != '\0')
            add(prose, at, 1);
    }
}

size_t prose_indent(struct prose *prose, const char *more)
{
    size_t len = strlen(prose->margin);
    append(prose->margin, sizeof prose->margin, more);
    return len;
}

void prose_outdent(struct prose *prose, size_t len)
{
    prose->margin[len] = '\0';
}

void prose_open(struct prose *prose, const char *mark)
{
    append(prose->opening, sizeof prose->opening, mark);
}

bool prose_close(struct prose *prose, const char *opening_mark, const char *mark)
{
    size_t unwritten = strlen(prose->opening);
    if (unwritten > 0)
        prose->opening[unwritten - MIN(unwritten, strlen(opening_mark))] = '\0';
    else
        buf_add_str(&prose->text, mark);
    return unwritten == 0;
}
