#include "http/multipart.h"

#include "base/text.h"

#define HEADERS_MAX (16 * KIB)

/* Reads the value at `at`, quoted or not, and returns what follows it. Browsers leave a backslash
 * as it is and other clients double it, so it escapes only itself and a quote. */
static const char *read_value(const char *at, struct buf *out)
{
    if (*at != '"') {
        size_t len = strcspn(at, "; \t");
        buf_add(out, at, len);
        return at + len;
    }
    for (at++; *at && *at != '"'; at++) {
        at += at[0] == '\\' && (at[1] == '\\' || (at[1] == '"' && at[2]));
        buf_add(out, at, 1);
    }
    out->failed |= !*at;
    return at;
}

/* Finds a parameter of a header such as `form-data; name="file"`. */
static void read_parameter(const char *header, const char *name, struct buf *out)
{
    for (const char *at = header; (at = strchr(at, ';'));) {
        at += 1 + strspn(at + 1, " \t");
        size_t len = strcspn(at, "=;");
        bool wanted = len == strlen(name) && strncasecmp(at, name, len) == 0;
        if (at[len] == '=')
            at = read_value(at + len + 1, out);
        if (wanted)
            return;
        buf_clear(out);
    }
}

/* These three are all that clients escape in a file's name, so "50%25" stays as it is. */
static void unescape_filename(struct buf *filename)
{
    size_t len = 0;
    for (const char *at = buf_str(filename); *at; at++) {
        char c = text_after(at, "%22")   ? '"'
                 : text_after(at, "%0A") ? '\n'
                 : text_after(at, "%0D") ? '\r'
                                         : '\0';
        at += c ? 2 : 0;
        filename->data[len++] = c ? c : *at;
    }
    if (filename->data)
        filename->data[filename->len = len] = '\0';
}

static struct span unread(const struct multipart *parts)
{
    return (struct span){parts->window.data + parts->taken, parts->window.len - parts->taken};
}

static int read_more(struct multipart *parts, struct error *err)
{
    buf_drop(&parts->window, parts->taken);
    parts->taken = 0;
    int result =
        source_fill(parts->body, &parts->window, parts->window.len + 1, "a piece of the body", err);
    return result == 0 ? error_set(err, ERROR_INVALID,
                                   "the multipart body ends before its closing boundary")
                       : result;
}

static int read_contents(struct source *source, struct span *piece, struct error *err)
{
    struct multipart *parts = (struct multipart *)source;
    size_t delimiter_len = strlen(parts->delimiter);
    while (parts->in_contents) {
        *piece = unread(parts);
        const char *found = memmem(piece->bytes, piece->len, parts->delimiter, delimiter_len);
        /* Without one, the last bytes are kept back, as they may be the start of one. */
        piece->len = found ? (size_t)(found - piece->bytes)
                           : piece->len - MIN(piece->len, delimiter_len - 1);
        parts->taken += piece->len + (found ? delimiter_len : 0);
        parts->in_contents = !found;
        if (piece->len > 0)
            return 1;
        if (!found && read_more(parts, err) < 0)
            return -1;
    }
    return 0;
}

int multipart_open(struct multipart *parts, struct source *body, const char *content_type,
                   struct error *err)
{
    *parts = (struct multipart){
        .contents = {read_contents},
        .name = BUF(HEADERS_MAX),
        .filename = BUF(HEADERS_MAX),
        .body = body,
        .window = BUF(MIB),
        .in_contents = true,
    };
    read_parameter(content_type, "boundary", &parts->name);
    if (parts->name.len == 0 ||
        !text_format(parts->delimiter, sizeof parts->delimiter, "\r\n--%s", parts->name.data))
        return error_set(err, ERROR_INVALID,
                         "the Content-Type must name a boundary of at most 70 characters");

    /* So that the first boundary looks like any other, and what comes before it like a part. */
    buf_add_str(&parts->window, "\r\n");
    return buf_check(&parts->window, "the body", err);
}

void multipart_free(struct multipart *parts)
{
    buf_free(&parts->name);
    buf_free(&parts->filename);
    buf_free(&parts->window);
}

static void read_headers(struct multipart *parts, char *headers)
{
    static const char disposition[] = "Content-Disposition:";
    buf_clear(&parts->name);
    buf_clear(&parts->filename);
    for (const char *line; (line = strsep(&headers, "\r\n"));) {
        if (strncasecmp(line, disposition, strlen(disposition)) == 0) {
            read_parameter(line, "name", &parts->name);
            read_parameter(line, "filename", &parts->filename);
            unescape_filename(&parts->filename);
            return;
        }
    }
}

int multipart_next(struct multipart *parts, struct error *err)
{
    struct span rest;
    int result;
    while ((result = read_contents(&parts->contents, &rest, err)) > 0)
        continue;

    for (; result >= 0; result = read_more(parts, err)) {
        rest = unread(parts);
        if (text_after(rest.bytes, "--"))
            return 0;
        char *end = memmem(rest.bytes, MIN(rest.len, HEADERS_MAX), "\r\n\r\n", 4);
        if (!end && rest.len >= HEADERS_MAX)
            return error_set(err, ERROR_INVALID, "a part's headers are larger than %zu KiB",
                             HEADERS_MAX / KIB);
        if (!end)
            continue;
        if (memchr(rest.bytes, '\0', (size_t)(end - rest.bytes)))
            return error_set(err, ERROR_INVALID, "a part's headers hold a NUL");

        *end = '\0';
        read_headers(parts, (char *)rest.bytes);
        parts->taken += (size_t)(end - rest.bytes) + 4;
        parts->in_contents = true;
        if (parts->name.failed || parts->filename.failed)
            return error_set(err, ERROR_INVALID,
                             "a part's name or filename lacks its closing quote");
        return 1;
    }
    return -1;
}
