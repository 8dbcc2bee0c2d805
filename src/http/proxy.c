#include "http/proxy.h"

#include <inttypes.h>
#include <sys/socket.h>

#include "base/text.h"

#define SILENCE_MS 3600000
#define NO_WAIT ((struct wait){.deadline = 0, .caller = -1})

struct proxy {
    struct http_exchange *http;
    const struct proxy_rules *rules;
    struct transport *server;
    struct http_reader reply;

    struct buf unsent; /* to the server */
    bool chunked;
    bool may_upgrade;
    bool upgraded;
    bool all_read;    /* from the client, or all that the server will take */
    bool half_closed; /* the client has said all that it will, and still listens */
    bool finished;
};

bool http_is_for_one_hop(const char *header)
{
    static const char *const names[] = {
        "Connection",          "Content-Length",   "Expect", "Keep-Alive",
        "Proxy-Authorization", "Proxy-Connection", "TE",     "Trailer",
        "Transfer-Encoding",   "Upgrade",
    };
    for (size_t i = 0; i < COUNT(names); i++)
        if (strcasecmp(header, names[i]) == 0)
            return true;
    return false;
}

static bool is_replaced(const struct http_header *header, const struct proxy_rules *rules)
{
    bool forwarded = strcasecmp(header->name, "X-Forwarded-Host") == 0 ||
                     strcasecmp(header->name, "X-Forwarded-Proto") == 0;
    return forwarded ? !rules->trusts_forwarded && !rules->is_transparent
                     : strcasecmp(header->name, "Host") == 0;
}

static void add_forwarded(const struct http_reader *request, bool trusted, struct buf *out)
{
    const char *host = http_find_header(request, "Host");
    if (host && !(trusted && http_find_header(request, "X-Forwarded-Host")))
        buf_printf(out, "X-Forwarded-Host: %s\r\n", host);
    if (!(trusted && http_find_header(request, "X-Forwarded-Proto")))
        buf_printf(out, "X-Forwarded-Proto: %s\r\n", request->transport->tls ? "https" : "http");
}

static void write_request_head(struct proxy *proxy)
{
    const struct http_reader *request = proxy->http->request;
    const struct proxy_rules *rules = proxy->rules;
    const char *host = http_find_header(request, "Host"),
               *upgrade = http_find_header(request, "Upgrade");
    struct buf *out = &proxy->unsent;

    buf_printf(out, "%s %s HTTP/1.1\r\nHost: %s\r\n", proxy->http->method, request->target,
               rules->host ? rules->host
               : host      ? host
                           : "localhost");
    for (const struct http_header *header = request->headers;
         header < request->headers + request->header_count; header++)
        if (!http_is_for_one_hop(header->name) && !is_replaced(header, rules) &&
            !rules->keeps_from_server(header, rules->context))
            buf_printf(out, "%s: %s\r\n", header->name, header->value);
    buf_add_str(out, rules->added ? rules->added : "");
    if (!rules->is_transparent)
        add_forwarded(request, rules->trusts_forwarded, out);

    proxy->chunked =
        request->parser.flags & F_CHUNKED || http_find_header(request, "Transfer-Encoding");
    if (proxy->chunked)
        buf_add_str(out, "Transfer-Encoding: chunked\r\n");
    else if (request->length >= 0)
        buf_printf(out, "Content-Length: %" PRId64 "\r\n", request->length);

    proxy->may_upgrade = upgrade && !proxy->chunked && request->length <= 0;
    if (proxy->may_upgrade)
        buf_printf(out, "Connection: Upgrade\r\nUpgrade: %s\r\n\r\n", upgrade);
    else
        buf_add_str(out, rules->is_transparent && !proxy->http->closing
                             ? "\r\n"
                             : "Connection: close\r\n\r\n");
}

/* This and the next two never wait. Each returns 1 if it got anywhere. */
static int take_from_client(struct proxy *proxy, struct error *err)
{
    if (proxy->all_read || proxy->unsent.len > 0)
        return 0;
    struct span piece = {0};
    int more = http_read_body(proxy->http->request, &piece, NO_WAIT, err);
    if (more < 0)
        return err->kind == ERROR_TIMEOUT ? 0 : -1;

    if (proxy->chunked)
        buf_printf(&proxy->unsent, "%zx\r\n", piece.len);
    buf_add(&proxy->unsent, piece.bytes, piece.len);
    if (proxy->chunked)
        buf_add_str(&proxy->unsent, "\r\n");
    proxy->all_read = !more;
    return 1;
}

static int give_to_server(struct proxy *proxy, struct error *err)
{
    if (proxy->unsent.failed)
        return error_no_memory(err);
    if (proxy->unsent.len == 0)
        return 0;
    ssize_t len = transport_try_write(proxy->server,
                                      (struct span){proxy->unsent.data, proxy->unsent.len}, err);
    if (len == 0)
        return 0;
    buf_drop(&proxy->unsent, len < 0 ? proxy->unsent.len : (size_t)len);
    proxy->all_read |= len < 0; /* it may have answered all the same */
    return 1;
}

static int begin_reply(struct proxy *proxy, struct error *err)
{
    struct http_exchange *http = proxy->http;
    struct http_reader *reply = &proxy->reply;
    const char *upgrade = http_find_header(reply, "Upgrade");
    int status = reply->parser.status_code;
    proxy->upgraded = status == 101;
    if (status < 100 || (proxy->upgraded && !(proxy->may_upgrade && upgrade)))
        return error_set(err, ERROR_CLOSED, "it answered with the status %d", status);
    if (status < 200 && !proxy->upgraded) {
        http_expect_message(reply);
        return 1;
    }

    for (const struct http_header *header = reply->headers;
         header < reply->headers + reply->header_count; header++)
        if (!http_is_for_one_hop(header->name) &&
            !(proxy->rules->keeps_from_client &&
              proxy->rules->keeps_from_client(header, proxy->rules->context)))
            http_add_header(http, header->name, "%s", header->value);
    if (proxy->upgraded) {
        http_add_header(http, "Connection", "Upgrade");
        http_add_header(http, "Upgrade", "%s", upgrade);
        http_read_bare(reply);
        http_read_bare(http->request);
        proxy->all_read = false;
    }
    http->closing =
        !proxy->upgraded &&
        (http->closing || !http->request->complete ||
         (proxy->rules->is_transparent && (!reply->keep_alive || proxy->unsent.len > 0)));
    http_begin(http, status, NULL, reply->length);
    if (proxy->upgraded) {
        http->bodiless = false;
        http->closing = true;
    }
    return http_flush(http, err) < 0 ? -1 : 1;
}

static int pass_to_client(struct proxy *proxy, struct error *err)
{
    struct http_exchange *http = proxy->http;
    struct span piece = {0};
    int result = http->begun ? http_read_body(&proxy->reply, &piece, NO_WAIT, err)
                             : http_read_head(&proxy->reply, NO_WAIT, err);
    if (result < 0 && err->kind == ERROR_TIMEOUT)
        return 0;
    if (result < 0) {
        err->kind = ERROR_CLOSED;
        return -1;
    }
    if (!http->begun)
        return begin_reply(proxy, err);

    buf_add(&http->out, piece.bytes, piece.len);
    proxy->finished = result == 0;
    return (proxy->finished ? http_end(http, err) : http_flush(http, err)) < 0 ? -1 : 1;
}

/* The server hears of it too, in case the client has in fact gone, but not while it has more of the
 * client's bytes to come. */
static void pass_on_half_close(struct proxy *proxy)
{
    const struct http_reader *request = proxy->http->request;
    proxy->half_closed = true;
    if (proxy->unsent.len == 0 && request->parsed == request->in.len &&
        recv(request->transport->fd, &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT) == 0)
        shutdown(proxy->server->fd, SHUT_WR);
}

static int await_either(struct proxy *proxy, struct error *err)
{
    bool wants_more = !proxy->all_read && proxy->unsent.len == 0;
    struct pollfd fds[] = {
        {.fd = proxy->http->request->transport->fd,
         .events = (short)(wants_more           ? POLLIN
                           : proxy->half_closed ? 0
                                                : POLLRDHUP)},
        {.fd = proxy->server->fd, .events = (short)(POLLIN | (proxy->unsent.len ? POLLOUT : 0))},
    };
    if (poll(fds, COUNT(fds), SILENCE_MS) == 0)
        return error_set(err, ERROR_TIMEOUT, "nothing passed either way for an hour");
    if (wants_more || !fds[0].revents || fds[1].revents)
        return 0;
    if (fds[0].revents != POLLRDHUP || !proxy->rules->is_transparent || proxy->server->tls)
        return error_set(err, ERROR_CANCELED, "the client has gone");
    pass_on_half_close(proxy);
    return 0;
}

static int run(struct proxy *proxy, struct error *err)
{
    static int (*const steps[])(struct proxy *, struct error *) = {take_from_client, give_to_server,
                                                                   pass_to_client};
    write_request_head(proxy);
    if (http_invite_body(proxy->http, err) < 0)
        return -1;

    while (!proxy->finished && !(proxy->upgraded && proxy->all_read && proxy->unsent.len == 0)) {
        bool moved = false;
        for (size_t i = 0; i < COUNT(steps); i++) {
            int result = steps[i](proxy, err);
            if (result < 0)
                return -1;
            moved |= result > 0;
        }
        if (!moved && await_either(proxy, err) < 0)
            return -1;
    }
    return 0;
}

int http_proxy(struct http_exchange *http, struct transport *server,
               const struct proxy_rules *rules, struct error *err)
{
    struct proxy proxy = {.http = http, .rules = rules, .server = server, .unsent = BUF(MIB)};
    http_reader_init(&proxy.reply, server, HTTP_RESPONSE);
    proxy.reply.answers_head = text_equal(http->method, "HEAD");
    http->patience_ms = SILENCE_MS;

    int result = run(&proxy, err);
    http_reader_free(&proxy.reply);
    buf_free(&proxy.unsent);
    return result;
}
