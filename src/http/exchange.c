#include "http/exchange.h"

#include <inttypes.h>
#include <stdarg.h>

#include "base/text.h"

#define REPLY_MAX (64 * MIB)

static const char *reason_for(int status)
{
    static const struct {
        int status;
        const char *reason;
    } reasons[] = {
        {101, "Switching Protocols"},
        {200, "OK"},
        {201, "Created"},
        {202, "Accepted"},
        {204, "No Content"},
        {206, "Partial Content"},
        {304, "Not Modified"},
        {308, "Permanent Redirect"},
        {400, "Bad Request"},
        {401, "Unauthorized"},
        {403, "Forbidden"},
        {404, "Not Found"},
        {405, "Method Not Allowed"},
        {408, "Request Timeout"},
        {409, "Conflict"},
        {413, "Content Too Large"},
        {429, "Too Many Requests"},
        {500, "Internal Server Error"},
        {502, "Bad Gateway"},
        {503, "Service Unavailable"},
        {507, "Insufficient Storage"},
    };
    for (size_t i = 0; i < COUNT(reasons); i++)
        if (reasons[i].status == status)
            return reasons[i].reason;
    return status < 400 ? "OK" : "Error";
}

static int send_pieces(struct http_exchange *http, const struct span *pieces, size_t count,
                       struct error *err)
{
    if (transport_write(http->request->transport, pieces, count, http->patience_ms, err) == 0)
        return 0;
    http->closing = true;
    return error_set(err, ERROR_CANCELED, "the client has gone, or has stopped reading");
}

int http_invite_body(struct http_exchange *http, struct error *err)
{
    static const char go_on[] = "HTTP/1.1 100 Continue\r\n\r\n";
    const char *expect =
        http->continued || http->request->complete ? NULL : http_header(http, "Expect");
    http->continued = true;
    if (!expect || strcasecmp(expect, "100-continue") != 0)
        return 0;
    return send_pieces(http, &(struct span){go_on, sizeof go_on - 1}, 1, err);
}

static int read_body(struct source *source, struct span *piece, struct error *err)
{
    struct http_exchange *http = (struct http_exchange *)source;
    if (http_invite_body(http, err) < 0)
        return -1;
    int result = http_read_body(http->request, piece, WAIT_MS(http->patience_ms), err);
    if (result >= 0)
        return result;
    http->closing = true;
    if (err->kind == ERROR_CLOSED)
        return error_set(err, ERROR_CANCELED, "the client has gone");
    http->stalled = err->kind == ERROR_TIMEOUT;
    if (http->stalled)
        return error_set(err, ERROR_INVALID, "the request's body stalled for %" PRId64 " s",
                         http->patience_ms / 1000);
    return -1;
}

struct http_exchange http_exchange_new(struct http_reader *request)
{
    return (struct http_exchange){
        .body = {read_body},
        .request = request,
        .method = llhttp_method_name(request->parser.method),
        .patience_ms = HTTP_PATIENCE_MS,
        .out = BUF(REPLY_MAX),
        .headers = BUF(2 * HTTP_HEAD_MAX),
        .head = BUF(3 * HTTP_HEAD_MAX),
        .closing = !request->keep_alive || request->parser.http_minor == 0,
    };
}

void http_exchange_free(struct http_exchange *http)
{
    buf_free(&http->out);
    buf_free(&http->headers);
    buf_free(&http->head);
}

const char *http_header(const struct http_exchange *http, const char *name)
{
    return http_find_header(http->request, name);
}

bool http_has_type(const struct http_exchange *http, const char *type)
{
    const char *given = http_header(http, "Content-Type");
    size_t len = strlen(type);
    return given && strcspn(given, "; \t") == len && strncasecmp(given, type, len) == 0;
}

struct wait http_wait(const struct http_exchange *http, int64_t ms)
{
    return (struct wait){ms == NEVER ? NEVER : clock_steady_ms() + ms,
                         http->request->transport->fd};
}

void http_add_header(struct http_exchange *http, const char *name, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *made;
    auto_free char *value = vasprintf(&made, format, args) < 0 ? NULL : made;
    va_end(args);

    if (value)
        buf_printf(&http->headers, "%s: %.*s\r\n", name, (int)strcspn(value, "\r\n"), value);
    else
        http->headers.failed = true;
}

void http_begin(struct http_exchange *http, int status, const char *type, int64_t length)
{
    bool never_has_body = status < 200 || status == 204 || status == 304;
    http->begun = true;
    http->status = status;
    http->bodiless = never_has_body || text_equal(http->method, "HEAD");
    http->chunked = length < 0 && !http->bodiless && http->request->parser.http_minor > 0;

    buf_printf(&http->head, "HTTP/1.1 %d %s\r\n%s", status, reason_for(status),
               buf_str(&http->headers));
    if (type)
        buf_printf(&http->head, "Content-Type: %s\r\n", type);
    if (length >= 0 && !never_has_body)
        buf_printf(&http->head, "Content-Length: %" PRId64 "\r\n", length);
    if (http->chunked)
        buf_add_str(&http->head, "Transfer-Encoding: chunked\r\n");
    buf_add_str(&http->head, http->closing ? "Connection: close\r\n\r\n" : "\r\n");
}

static int send_body(struct http_exchange *http, struct span body, bool last, struct error *err)
{
    size_t len = http->bodiless ? 0 : body.len;
    const char *tail = "";
    if (http->chunked && len > 0) {
        buf_printf(&http->head, "%zx\r\n", len);
        tail = last ? "\r\n0\r\n\r\n" : "\r\n";
    } else if (http->chunked && last) {
        tail = "0\r\n\r\n";
    }
    if (http->out.failed || http->headers.failed || http->head.failed)
        return error_no_memory(err);

    const struct span pieces[] = {
        {http->head.data, http->head.len}, {body.bytes, len}, {tail, strlen(tail)}};
    if (send_pieces(http, pieces, COUNT(pieces), err) < 0)
        return -1;
    buf_clear(&http->head);
    buf_clear(&http->out);
    http->ended = last;
    return 0;
}

int http_flush(struct http_exchange *http, struct error *err)
{
    return send_body(http, (struct span){http->out.data, http->out.len}, false, err);
}

int http_end(struct http_exchange *http, struct error *err)
{
    return send_body(http, (struct span){http->out.data, http->out.len}, true, err);
}

int http_send(struct http_exchange *http, struct span piece, struct error *err)
{
    return send_body(http, piece, false, err);
}

/* Clients often send a small body a moment after its head, and a refusal should not cost them the
 * connection. One that waits to be asked for its body is not asked. */
static void skip_small_body(struct http_exchange *http)
{
    if (http->closing || (!http->continued && http_header(http, "Expect")))
        return;
    struct error ignored;
    struct span piece;
    const struct wait briefly = WAIT_MS(50);
    while (!http->request->complete && clock_steady_ms() < briefly.deadline &&
           http_read_body(http->request, &piece, briefly, &ignored) > 0)
        continue;
}

void http_reply(struct http_exchange *http, int status, const char *type)
{
    struct error nobody_to_tell;
    skip_small_body(http);
    http->closing |= !http->request->complete;
    http_begin(http, status, type, (int64_t)http->out.len);
    (void)http_end(http, &nobody_to_tell);
}
