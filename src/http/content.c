#include "http/content.h"

#include "base/text.h"

/* No script and no style sheet is among these, so no page can load one from this origin. */
static const struct {
    const char *extension;
    const char *type;
} types[] = {
    {".csv", "text/csv; charset=utf-8"},
    {".gif", "image/gif"},
    {".html", "text/html; charset=utf-8"},
    {".jpeg", "image/jpeg"},
    {".jpg", "image/jpeg"},
    {".json", "application/json"},
    {".md", "text/plain; charset=utf-8"},
    {".mp4", "video/mp4"},
    {".png", "image/png"},
    {".svg", "image/svg+xml"},
    {".txt", "text/plain; charset=utf-8"},
    {".webp", "image/webp"},
};

bool content_read_range(const struct http_exchange *http, int64_t *offset, int64_t *length)
{
    char text[48], *last = text;
    const char *header = http_header(http, "Range");
    const char *range =
        header && !http_header(http, "If-Range") ? text_after(header, "bytes=") : NULL;
    if (!range || !text_format(text, sizeof text, "%s", range))
        return false;

    int64_t from = 0, to = INT64_MAX - 1;
    const char *first = strsep(&last, "-");
    if (!last || (*first && !text_to_int(first, 0, INT64_MAX - 1, &from)) ||
        ((*last || !*first) && !text_to_int(last, *first ? from : 1, INT64_MAX - 1, &to)))
        return false;
    *offset = *first ? from : -to;
    *length = *first ? to - from + 1 : to;
    return true;
}

static const char *type_of(const char *name)
{
    const char *extension = strrchr(name, '.');
    for (size_t i = 0; extension && i < COUNT(types); i++)
        if (strcasecmp(extension, types[i].extension) == 0)
            return types[i].type;
    return "application/octet-stream";
}

static void begin(struct http_exchange *http, int status, const char *disposition, const char *path,
                  int64_t length)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    auto_buf struct buf encoded = BUF(KIB);
    text_percent_encode(&encoded, name);

    http_add_header(http, "Content-Disposition", "%s; filename*=UTF-8''%s", disposition,
                    buf_str(&encoded));
    http_add_header(http, "Content-Security-Policy",
                    "sandbox; default-src 'none'; img-src data:; style-src 'unsafe-inline'");
    http_add_header(http, "X-Content-Type-Options", "nosniff");
    http_add_header(http, "Referrer-Policy", "no-referrer"); /* the address may hold a signature */
    http_add_header(http, "Cache-Control", "no-store");
    http_begin(http, status, type_of(name), length);
}

void content_begin_untrusted(struct http_exchange *http, int status, const char *path,
                             int64_t length)
{
    begin(http, status, "inline", path, length);
}

void content_begin_download(struct http_exchange *http, const char *path, int64_t length)
{
    begin(http, 200, "attachment", path, length);
}

int content_send(struct http_exchange *http, struct source *contents, struct error *err)
{
    struct span piece;
    int result = 0;
    while (!http->bodiless && (result = source_read(contents, &piece, err)) > 0)
        if (http_send(http, piece, err) < 0)
            return -1;
    return result < 0 ? -1 : http_end(http, err);
}
