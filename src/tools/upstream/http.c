/* The Streamable HTTP transport. Each message is a POST of its own, so calls overlap freely. */
#include "base/text.h"
#include "base/thread.h"
#include "http/events.h"
#include "http/json.h"
#include "tools/upstream/carrier.h"
#include "tools/upstream/mirror.h"
#include "tools/upstream/secrets.h"
#include "tools/upstream/token.h"

#include <strings.h>

#define FAREWELL_MS 2000
#define LEAST_RETRY_MS 50
#define RPC_HEADER_MISMATCH (-32020)

struct http {
    struct carrier carrier;
    struct entry *entry;
    struct pool pool;
    struct tokens tokens;

    /* Only the handshake writes these, before any other thread has the carrier. */
    char session[1024];
    char version[16];
};

/* One exchange, which may take several requests. */
struct errand {
    struct http *http;
    struct exchange *exchange;
    struct buf token;
    json_t *secrets;
};

static void errand_free(struct errand *errand)
{
    buf_free(&errand->token);
    json_decref(errand->secrets);
}

#define ERRAND(http, exchange) ((struct errand){http, exchange, BUF(HTTP_HEAD_MAX), json_array()})
#define auto_errand AUTO(errand_free)

static bool is_modern(const struct exchange *exchange)
{
    return exchange->version && text_equal(exchange->version, MODERN_VERSION);
}

/* The first of a name wins. */
static void add_header(struct buf *headers, const char *name, const char *prefix, const char *value)
{
    size_t len = strlen(name);
    for (const char *line = buf_str(headers); *line; line = strchr(line, '\n') + 1)
        if (strncasecmp(line, name, len) == 0 && line[len] == ':')
            return;
    if (*value)
        buf_printf(headers, "%s: %s%s\r\n", name, prefix, value);
}

static void write_headers(const struct errand *errand, const char *last_event, struct buf *headers)
{
    const struct entry *entry = errand->http->entry;
    const struct exchange *exchange = errand->exchange;
    buf_add_str(headers, "Accept: application/json, text/event-stream\r\n"
                         "Content-Type: application/json\r\n");
    add_header(headers, "MCP-Protocol-Version", "", exchange->version ? exchange->version : "");
    add_header(headers, "Mcp-Session-Id", "", errand->http->session);
    add_header(headers, "Last-Event-ID", "", last_event);
    add_header(headers, "Authorization", "Bearer ", buf_str(&errand->token));
    if (entry->auth.mode == AUTH_API_KEY)
        add_header(headers, entry->auth.header_name, entry->auth.value_prefix, entry->auth.key);

    const char *name;
    json_t *value;
    json_object_foreach (entry->headers, name, value)
        add_header(headers, name, "", json_string_value(value));
    add_header(headers, "User-Agent", "hutch/", HUTCH_VERSION);
    if (is_modern(exchange))
        mirror_request(exchange->message, exchange->schema, headers);
}

/* `message` may be NULL. A token that is refused is replaced, once. */
static int request(struct errand *errand, struct post *post, const char *method, json_t *message,
                   const char *last_event, struct error *err)
{
    struct http *http = errand->http;
    bool has_tokens = http->entry->auth.mode == AUTH_CLIENT_CREDENTIALS;
    auto_buf struct buf body = BUF(MESSAGE_MAX);
    if (message)
        json_append(&body, json_incref(message));
    buf_clear(&errand->token);

    for (int tries = has_tokens ? 2 : 1; tries > 0; tries--) {
        auto_buf struct buf headers = BUF(HTTP_HEAD_MAX);
        post_close(post);
        *post = POST(&http->pool, errand->exchange->wait);
        if (has_tokens &&
            tokens_get(&http->tokens, &errand->token, errand->secrets, post->wait, err) < 0)
            return -1;
        write_headers(errand, last_event, &headers);
        if (buf_check(&body, "the request", err) < 0 ||
            buf_check(&headers, "the request's head", err) < 0 ||
            post_send(post, method, headers.data, (struct span){body.data, body.len}, err) < 0)
            return -1;
        if (post->status != 401)
            break;
    }
    return 0;
}

/* Takes the message. Returns 1 if it is the response. */
static int receive(struct errand *errand, json_t *received, struct error *err)
{
    json_auto_t *message = received;
    if (!json_is_object(message))
        return carrier_unreadable(err);
    if (json_object_get(message, "method")) {
        json_auto_t *reply = carrier_hear(&errand->http->carrier, message);
        auto_post struct post post = {0};
        return reply && !is_modern(errand->exchange)
                   ? request(errand, &post, "POST", reply, "", err)
                   : 0;
    }
    const json_t *id = json_object_get(message, "id");
    if (!json_equal(id, json_object_get(errand->exchange->message, "id")) &&
        !(json_object_get(message, "error") && (!id || json_is_null(id))))
        return 0;
    errand->exchange->response = TAKE(message);
    return secrets_hide(errand->secrets, errand->exchange->response, err) < 0 ? -1 : 1;
}

struct charged_reply {
    struct source source;
    struct post *post;
    const struct exchange *exchange;
};

static int read_and_charge(struct source *source, struct span *piece, struct error *err)
{
    const struct charged_reply *reply = (struct charged_reply *)source;
    int more = source_read(&reply->post->reply, piece, err);
    return more > 0 && carrier_charge(reply->exchange, json_footprint(piece->bytes, piece->len),
                                      err) < 0
               ? -1
               : more;
}

static int read_whole(struct errand *errand, struct post *post, struct error *err)
{
    auto_buf struct buf body = BUF(MESSAGE_MAX);
    struct charged_reply reply = {{read_and_charge}, post, errand->exchange};
    if (source_fill(&reply.source, &body, SIZE_MAX, "the server's message", err) < 0)
        return -1;
    int found = receive(errand, json_read_any(buf_str(&body), body.len, err), err);
    return found ? found : error_set(err, ERROR_INVALID, "its reply does not answer the request");
}

static bool is_stream(const struct post *post)
{
    const char *type = post_header(post, "Content-Type");
    return post->status == 200 && type && strcasestr(type, "text/event-stream");
}

/* Before 2026-07-28, a server may end a stream early and have its client come back for the rest. */
static int resume(struct errand *errand, struct post *post, const struct events *events,
                  struct error *err)
{
    struct wait pause = post->wait;
    pause.deadline = MIN(pause.deadline, clock_steady_ms() + MAX(events->retry_ms, LEAST_RETRY_MS));
    if (*events->last_id && !is_modern(errand->exchange)) {
        if (io_wait(-1, 0, pause, err) < 0 && err->kind != ERROR_TIMEOUT)
            return -1;
        if (request(errand, post, "GET", NULL, events->last_id, err) < 0)
            return -1;
        if (is_stream(post))
            return 0;
    }
    return error_set(err, ERROR_CLOSED, "it ended its reply without an answer");
}

static int read_stream(struct errand *errand, struct post *post, struct error *err)
{
    struct charged_reply reply = {{read_and_charge}, post, errand->exchange};
    auto_events struct events events = EVENTS(&reply.source, MESSAGE_MAX);
    int found = 0;
    while (found == 0) {
        int more = events_next(&events, err);
        if (more < 0)
            return -1;
        found = more ? receive(errand, json_read_any(events.data.data, events.data.len, err), err)
                     : resume(errand, post, &events, err);
    }
    return found;
}

/* An expired session should give 404, but many servers say 400. */
static bool needs_new_session(const struct http *http, int status, const json_t *failure)
{
    if (*http->session && status == 404)
        return true;
    return (status == 400 || status == 404) &&
           (!failure || strcasestr(member_text(failure, "message"), "session") ||
            json_integer_value(json_object_get(failure, "code")) == RPC_HEADER_MISMATCH);
}

/* Succeeds if the body has a JSON-RPC error, which says more than the status does. */
static int read_refusal(struct errand *errand, struct post *post, struct error *err)
{
    struct exchange *exchange = errand->exchange;
    int status = post->status;
    exchange->may_have_acted = status >= 500;
    if (status == 401 || status == 403)
        return error_set(err, ERROR_UNAUTHENTICATED,
                         "it answered with the status %d: the operator must check its credentials",
                         status);
    if (status < 400)
        return error_set(err, ERROR_UNAVAILABLE,
                         "it redirects, which is not followed: the operator must give its final "
                         "address");

    (void)read_whole(errand, post, err);
    const json_t *failure = json_object_get(exchange->response, "error");
    failure = json_is_object(failure) ? failure : NULL;
    if (errand->http->version[0] && needs_new_session(errand->http, status, failure))
        errand->http->carrier.is_broken = true;
    return failure ? 0 : error_set(err, ERROR_INVALID, "it answered with the status %d", status);
}

/* The id comes with the head of the reply, and a ping may follow before the result. */
static int note_session(struct http *http, const struct post *post, struct error *err)
{
    const char *id = post_header(post, "Mcp-Session-Id");
    return text_format(http->session, sizeof http->session, "%s", id ? id : "")
               ? 0
               : error_set(err, ERROR_INVALID, "the id of its session is too long");
}

static void note_version(struct http *http, const struct exchange *exchange)
{
    const json_t *result = json_object_get(exchange->response, "result");
    if (result && (!exchange->version || !http->version[0]))
        text_format(http->version, sizeof http->version, "%s",
                    exchange->version ? exchange->version : member_text(result, "protocolVersion"));
}

static int carry(struct carrier *carrier, struct exchange *exchange, struct error *err)
{
    struct http *http = (struct http *)carrier;
    auto_errand struct errand errand = ERRAND(http, exchange);
    auto_post struct post post = {0};
    int result = request(&errand, &post, "POST", exchange->message, "", err);
    exchange->may_have_acted = post.was_sent;
    if (result < 0) {
        if (!post.was_sent && err->kind == ERROR_UNAVAILABLE)
            carrier->is_broken = true;
        return -1;
    }
    if (post.status >= 300)
        return read_refusal(&errand, &post, err);

    if (!exchange->version && note_session(http, &post, err) < 0)
        return -1;
    if (json_object_get(exchange->message, "id") &&
        (is_stream(&post) ? read_stream : read_whole)(&errand, &post, err) < 0)
        return -1;
    note_version(http, exchange);
    post_finish(&post);
    return 0;
}

static void destroy(struct http *http)
{
    pool_free(&http->pool);
    tokens_free(&http->tokens);
    entry_release(http->entry);
    free(http);
}

static void *end_session(void *argument)
{
    struct http *http = argument;
    struct exchange exchange = {.version = http->version, .wait = WAIT_MS(FAREWELL_MS)};
    struct errand errand = ERRAND(http, &exchange);
    struct post post = {0};
    struct error it_will_expire;
    (void)request(&errand, &post, "DELETE", NULL, "", &it_will_expire);
    post_close(&post);
    errand_free(&errand);
    destroy(http);
    return NULL;
}

static void close_http(struct carrier *carrier)
{
    struct http *http = (struct http *)carrier;
    struct error err;
    if (!*http->session || carrier->is_broken || thread_start(end_session, http, &err) < 0)
        destroy(http);
}

struct carrier *carrier_open_http(struct entry *entry, struct error *err)
{
    if (entry->auth.mode == AUTH_API_KEY && !*entry->auth.key) {
        error_fill(err, ERROR_UNAUTHENTICATED, "its \"key\" is empty: is its variable set?");
        return NULL;
    }
    struct http *http = malloc(sizeof *http);
    if (!http) {
        error_no_memory(err);
        return NULL;
    }
    *http =
        (struct http){{carry, .close = close_http}, entry_retain(entry), .pool = POOL(&entry->url)};
    if (tokens_init(&http->tokens, entry, err) == 0)
        return &http->carrier;
    destroy(http);
    return NULL;
}
