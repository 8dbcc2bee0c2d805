#include "tools/upstream/post.h"

#include "base/lock.h"
#include "base/text.h"
#include "egress/dial.h"
#include "egress/guard.h"
#include "egress/trust.h"
#include "egress/tunnel.h"
#include "sandbox/sandbox.h"
#include "tools/upstream/upstream.h"

#include <curl/curl.h>
#include <strings.h>

/* Servers hang up on idle connections after as little as 2 s. A request that crossed with that
 * could not be sent again, for nothing would show that it had not been acted on. */
#define REUSE_WITHIN_MS 1500

struct connection {
    struct transport transport;
    struct http_reader reader;
    int64_t idle_since;
};

DEFINE_RELEASE(release_parser, CURLU *, curl_url_cleanup)

static bool copy_part(CURLU *parser, CURLUPart which, unsigned flags, const char *before,
                      struct buf *out)
{
    char *part = NULL;
    bool is_there = curl_url_get(parser, which, &part, flags) == CURLUE_OK;
    if (is_there)
        buf_printf(out, "%s%s", before, part);
    curl_free(part);
    return is_there;
}

int url_read(const char *text, struct url *url, struct error *err)
{
    AUTO(release_parser) CURLU *parser = curl_url();
    url->is_secure = strncasecmp(text, "https://", strlen("https://")) == 0;
    if ((!url->is_secure && strncasecmp(text, "http://", strlen("http://")) != 0) ||
        curl_url_set(parser, CURLUPART_URL, text, 0) != CURLUE_OK)
        return error_set(err, ERROR_INVALID, "it must be like https://example.com/mcp");

    auto_buf struct buf head = BUF(16 * KIB), host = BUF(sizeof url->host - 1);
    if (copy_part(parser, CURLUPART_USER, 0, "", &head))
        return error_set(err, ERROR_INVALID,
                         "it cannot hold a user or a password: send an Authorization header");
    copy_part(parser, CURLUPART_PATH, 0, "", &head);
    copy_part(parser, CURLUPART_QUERY, 0, "?", &head);
    copy_part(parser, CURLUPART_HOST, 0, " HTTP/1.1\r\nHost: ", &head);
    copy_part(parser, CURLUPART_PORT, CURLU_NO_DEFAULT_PORT, ":", &head);

    copy_part(parser, CURLUPART_HOST, 0, "", &host);
    const char *bare = buf_str(&host) + (*buf_str(&host) == '[');
    text_format(url->host, sizeof url->host, "%.*s", (int)strcspn(bare, "]"), bare);
    copy_part(parser, CURLUPART_PORT, CURLU_DEFAULT_PORT, ":", &host);
    text_format(url->authority, sizeof url->authority, "%s", buf_str(&host));
    if (head.failed || host.failed)
        return error_set(err, ERROR_INVALID, "it is too long");
    url->head = TAKE(head.data);
    return 0;
}

void url_free(struct url *url)
{
    free(TAKE(url->head));
}

int post_check_header(const char *name, const char *value, struct error *err)
{
    static const char *const ours[] = {"Host",       "Connection",          "Content-Length",
                                       "Mcp-Method", "Mcp-Session-Id",      "Transfer-Encoding",
                                       "Mcp-Name",   "MCP-Protocol-Version"};
    if (!text_made_of(name, HEADER_NAME_CHARACTERS, 256))
        return error_set(err, ERROR_INVALID,
                         "a header's name has only letters, digits and signs such as '-'");
    for (size_t i = 0; i < COUNT(ours); i++)
        if (strcasecmp(name, ours[i]) == 0)
            return error_set(err, ERROR_INVALID, "hutch sets the header %s itself", name);
    for (; *value; value++)
        if ((unsigned char)*value < ' ' && *value != '\t')
            return error_set(err, ERROR_INVALID,
                             "the value for the header %s has a line break or another control "
                             "character",
                             name);
    return 0;
}

static void connection_free(struct connection *connection)
{
    http_reader_free(&connection->reader);
    transport_close(&connection->transport);
    free(connection);
}

void pool_free(struct pool *pool)
{
    while (pool->count > 0)
        connection_free(pool->idle[--pool->count]);
    pthread_mutex_destroy(&pool->lock);
}

static struct connection *pool_take(struct pool *pool)
{
    HOLD(&pool->lock);
    return pool->count > 0 ? pool->idle[--pool->count] : NULL;
}

/* The end of the last reply may have come only after its reader had left. */
static bool is_reusable(struct connection *connection)
{
    struct span rest;
    struct error unfinished;
    return clock_steady_ms() - connection->idle_since < REUSE_WITHIN_MS &&
           http_read_body(&connection->reader, &rest, WAIT_MS(0), &unfinished) == 0 &&
           connection->reader.keep_alive && !io_ready(connection->transport.fd, POLLIN);
}

/* A proxy would not find this host or a private network, so it is for public addresses. An empty
 * one makes libcurl connect directly. */
static const char *proxy_for(const struct url *url)
{
    struct addresses found;
    struct error reason;
    bool is_direct = !*upstream_settings->proxy ||
                     (dial_resolve(url->host, &found, &reason) == 0 &&
                      guard_check(ANY_TENANT, &found.items[0], ANY_PORT, &reason) != 0);
    return is_direct ? "" : upstream_settings->proxy;
}

static int dial(struct post *post, struct error *err)
{
    while ((post->connection = pool_take(post->pool))) {
        if (is_reusable(post->connection))
            return 0;
        post_close(post);
    }

    const struct url *url = post->pool->url;
    if (!(post->connection = calloc(1, sizeof *post->connection)))
        return error_no_memory(err);
    struct transport *transport = &post->connection->transport;
    *transport = TRANSPORT(tunnel_open(proxy_for(url), url->authority, post->wait, err));
    http_reader_init(&post->connection->reader, transport, HTTP_RESPONSE);
    if (transport->fd < 0)
        return -1;
    io_tune_tcp(transport->fd);
    return url->is_secure ? trust_connect(transport, url->host, post->wait, err) : 0;
}

static int write_all(struct post *post, struct span rest, struct error *err)
{
    struct transport *transport = &post->connection->transport;
    while (rest.len > 0) {
        ssize_t len = transport_try_write(transport, rest, err);
        if (len < 0 || (len == 0 && io_wait(transport->fd, POLLOUT, post->wait, err) < 0))
            return -1;
        rest = (struct span){rest.bytes + len, rest.len - (size_t)len};
    }
    return 0;
}

/* Reads notice neither of these while a server keeps them supplied. */
static int check_wait(struct wait wait, struct error *err)
{
    if (io_ready(wait.caller, POLLRDHUP))
        return error_set(err, ERROR_CANCELED, "the client has gone");
    return clock_steady_ms() >= wait.deadline ? error_set(err, ERROR_TIMEOUT, "timed out") : 0;
}

static int explain(const struct post *post, struct error *err)
{
    if (check_wait(post->wait, err) == 0)
        err->kind = ERROR_UNAVAILABLE;
    return error_wrap(err, "%s %s", post->was_sent ? "reading from" : "reaching",
                      post->pool->url->authority);
}

static int read_reply(struct source *source, struct span *piece, struct error *err)
{
    struct post *post = (struct post *)source;
    int result = check_wait(post->wait, err) < 0
                     ? -1
                     : http_read_body(&post->connection->reader, piece, post->wait, err);
    return result < 0 ? explain(post, err) : result;
}

int post_send(struct post *post, const char *method, const char *headers, struct span body,
              struct error *err)
{
    auto_buf struct buf head = BUF(2 * HTTP_HEAD_MAX);
    buf_printf(&head, "%s %s\r\nContent-Length: %zu\r\n%s\r\n", method, post->pool->url->head,
               body.len, headers);
    if (buf_check(&head, "the request's headers", err) < 0 || dial(post, err) < 0 ||
        write_all(post, (struct span){head.data, head.len}, err) < 0 ||
        write_all(post, body, err) < 0)
        return explain(post, err);

    post->was_sent = true;
    post->reply.read = read_reply;
    struct http_reader *reader = &post->connection->reader;
    do {
        http_expect_message(reader);
        if (check_wait(post->wait, err) < 0 || http_read_head(reader, post->wait, err) < 0)
            return explain(post, err);
    } while ((post->status = reader->parser.status_code) < 200);
    return 0;
}

const char *post_header(const struct post *post, const char *name)
{
    return http_find_header(&post->connection->reader, name);
}

void post_finish(struct post *post)
{
    post->connection->idle_since = clock_steady_ms();
    HOLD(&post->pool->lock);
    if (post->pool->count < POOL_SIZE)
        post->pool->idle[post->pool->count++] = TAKE(post->connection);
}

void post_close(struct post *post)
{
    if (post->connection)
        connection_free(TAKE(post->connection));
}
