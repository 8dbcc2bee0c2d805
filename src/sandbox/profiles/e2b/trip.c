#include "sandbox/profiles/e2b/trip.h"

#include "base/text.h"
#include "egress/fetch.h"
#include "egress/trust.h"

#define DIAL_MS 10000
#define HOST_CHARACTERS TEXT_LOWER TEXT_UPPER TEXT_DIGITS ".-_:[]"

int endpoint_read(const char *url, struct endpoint *endpoint, struct error *err)
{
    const char *secure = text_after(url, "https://");
    const char *host = secure ? secure : text_after(url, "http://");
    const char *path = host ? host + strspn(host, HOST_CHARACTERS) : "?";
    int path_len = (int)strlen(path);
    *endpoint = (struct endpoint){.is_secure = secure};
    if ((*path && (*path != '/' || !text_made_of(path, HOST_CHARACTERS "/~%", SIZE_MAX))) ||
        path == host || fetch_read_destination(url, &endpoint->to, err) < 0 ||
        !text_format(endpoint->host, sizeof endpoint->host, "%.*s", (int)(path - host), host) ||
        !text_format(endpoint->prefix, sizeof endpoint->prefix, "%.*s",
                     path_len - (*path && path[path_len - 1] == '/'), path))
        return error_set(err, ERROR_INVALID,
                         "it must be like https://example.com, with no password and no query");
    endpoint->to.is_operators = true;
    return 0;
}

void trip_close(struct trip *trip)
{
    http_reader_free(&trip->reply);
    transport_close(&trip->transport);
    buf_free(&trip->body);
}

static int dial(struct trip *trip, const struct endpoint *endpoint, struct wait wait,
                struct error *err)
{
    struct destination to = endpoint->to;
    const struct address_text literal = address_format(&to.address);
    wait.deadline = MIN(wait.deadline, clock_steady_ms() + DIAL_MS);
    trip_close(trip);
    http_reader_init(&trip->reply, &trip->transport, HTTP_RESPONSE);
    if ((trip->transport.fd = dial_out(&to, NULL, wait, err)) < 0)
        return -1;
    return endpoint->is_secure
               ? trust_connect(&trip->transport, to.name[0] ? to.name : literal.text, wait, err)
               : 0;
}

static int send_request(struct trip *trip, const struct endpoint *endpoint,
                        const struct trip_request *request, struct error *err)
{
    const struct span *body = request->body;
    auto_buf struct buf head = BUF(HTTP_HEAD_MAX);
    buf_printf(&head, "%s %s%s HTTP/1.1\r\nHost: %s\r\nUser-Agent: hutch/" HUTCH_VERSION "\r\n%s",
               request->method, endpoint->prefix, request->path, endpoint->host, request->headers);
    if (body[0].len)
        buf_printf(&head, "Content-Length: %zu\r\n", body[0].len + body[1].len + body[2].len);
    buf_add_str(&head, "\r\n");
    const struct span pieces[] = {{head.data, head.len}, body[0], body[1], body[2]};
    return buf_check(&head, "the request", err) < 0
               ? -1
               : transport_write(&trip->transport, pieces, COUNT(pieces), request->timeout_ms, err);
}

static int exchange(struct trip *trip, const struct endpoint *endpoint,
                    const struct trip_request *request, struct wait wait, struct error *err)
{
    buf_clear(&trip->body);
    /* One that refuses a large body may have said why before it hung up. */
    if (send_request(trip, endpoint, request, err) < 0 && err->kind != ERROR_CLOSED)
        return -1;
    do {
        http_expect_message(&trip->reply);
        if (http_read_head(&trip->reply, wait, err) < 0)
            return -1;
        trip->status = trip->reply.parser.status_code;
    } while (trip->status < 200 && trip->status != 101 && clock_steady_ms() < wait.deadline);

    int more = trip->status != 101;
    for (struct span piece; more > 0 && !trip->body.failed;)
        if ((more = http_read_body(&trip->reply, &piece, wait, err)) > 0)
            buf_add(&trip->body, piece.bytes, piece.len);
    return more < 0 ? -1 : buf_check(&trip->body, "the answer", err);
}

int trip_make(struct trip *trip, const struct endpoint *endpoint,
              const struct trip_request *request, struct error *err)
{
    const struct wait wait = {clock_steady_ms() + request->timeout_ms, trip->caller};
    bool is_open = trip->transport.fd >= 0 && trip->reply.keep_alive;
    int result = is_open ? exchange(trip, endpoint, request, wait, err) : -1;
    if (result < 0 && (!is_open || err->kind == ERROR_CLOSED))
        result =
            dial(trip, endpoint, wait, err) < 0 ? -1 : exchange(trip, endpoint, request, wait, err);
    if (result == 0)
        return 0;
    trip_close(trip);
    trip->status = 0;
    err->kind = ERROR_UNAVAILABLE;
    return error_wrap(err, "the remote service cannot be reached");
}
