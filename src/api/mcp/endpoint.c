/* /mcp: MCP's Streamable HTTP transport. A reply is JSON, or a stream of events once there is
 * progress to report. */
#include "api/budget.h"
#include "api/mcp/protocol.h"
#include "api/mcp/selection.h"
#include "api/services.h"
#include "base/random.h"
#include "base/text.h"

#include <ctype.h>
#include <strings.h>

#define BODY_MAX (24 * MIB) /* a file of 16 MiB, in base64 */
#define BATCH_MAX 32
#define LAST_WITH_BATCHES "2025-03-26"

/* A preview's origin is beneath localhost and is a sandbox's, so only localhost itself will do. */
static int check_origin(const struct request *req, struct error *err)
{
    static const char *const local[] = {"localhost", "127.0.0.1", "[::1]"};
    const char *origin = http_header(req->http, "Origin"),
               *host = origin ? strstr(origin, "://") : NULL;
    bool is_known = !origin || strcasecmp(origin, req->settings->url) == 0;
    for (size_t i = 0; host && i < COUNT(local); i++) {
        const char *port = text_after(host + 3, local[i]);
        is_known |= port && (!*port || (*port == ':' && text_made_of(port + 1, TEXT_DIGITS, 5)));
    }
    for (size_t i = 0; origin && i < json_array_size(req->settings->mcp_origins); i++)
        is_known |=
            strcasecmp(origin, json_string_value(json_array_get(req->settings->mcp_origins, i))) ==
            0;
    return is_known ? 0
                    : error_set(err, ERROR_FORBIDDEN,
                                "pages of this origin may not call the server (mcp.origins)");
}

/* x-os-api_key becomes _ORACLE_SECRET_API_KEY. */
static json_t *read_secrets(const struct http_reader *request)
{
    static const char *const kinds[][2] = {{"x-os-", "_ORACLE_SECRET_"},
                                           {"x-us-", "_USER_SECRET_"}};
    json_t *secrets = json_object();
    for (const struct http_header *header = request->headers;
         header < request->headers + request->header_count; header++) {
        for (size_t i = 0; i < COUNT(kinds); i++) {
            char name[256];
            size_t prefix_len = strlen(kinds[i][0]);
            if (strncasecmp(header->name, kinds[i][0], prefix_len) != 0 ||
                !text_format(name, sizeof name, "%s%s", kinds[i][1], header->name + prefix_len))
                continue;
            for (char *c = name; *c; c++)
                *c = isalnum((unsigned char)*c) ? (char)toupper((unsigned char)*c) : '_';
            json_object_set_new(secrets, name, json_string_nocheck(header->value));
        }
    }
    return secrets;
}

static bool accepts(const struct http_exchange *http, const char *type)
{
    const char *accepted = http_header(http, "Accept");
    return accepted && strcasestr(accepted, type);
}

/* Takes the message. */
static void send_event(struct http_exchange *http, json_t *message)
{
    struct error seen_by_the_next_wait;
    if (!http->begun) {
        http_add_header(http, "Cache-Control", "no-store");
        http_add_header(http, "X-Accel-Buffering", "no");
        http_begin(http, 200, "text/event-stream", HTTP_LENGTH_UNKNOWN);
    }
    buf_add_str(&http->out, "event: message\ndata: ");
    json_append(&http->out, message);
    buf_add_str(&http->out, "\n\n");
    (void)http_flush(http, &seen_by_the_next_wait);
}

static void report_progress(void *context, const char *text)
{
    struct mcp_exchange *exchange = context;
    if (exchange->progress_token && accepts(exchange->req->http, "text/event-stream"))
        send_event(exchange->req->http,
                   json_pack("{ss ss s{sO sI ss}}", "jsonrpc", "2.0", "method",
                             "notifications/progress", "params", "progressToken",
                             exchange->progress_token, "progress", ++exchange->progress, "message",
                             text));
}

static int reserve(void *context, size_t bytes, struct error *err)
{
    return budget_charge(((struct mcp_exchange *)context)->req, bytes, err);
}

/* Returns why a batch is refused, or NULL. The answers to one are all held at once. */
static const char *check_batch(const struct http_exchange *http, const json_t *batch)
{
    const char *version = http_header(http, "MCP-Protocol-Version");
    if (version && strcmp(version, LAST_WITH_BATCHES) > 0)
        return "revisions after " LAST_WITH_BATCHES " have no batches: send one message at a time";
    if (json_array_size(batch) > BATCH_MAX)
        return "the batch has too many messages: send it in parts";
    for (size_t i = 0; i < json_array_size(batch); i++) {
        const char *method = json_string_value(json_object_get(json_array_get(batch, i), "method"));
        if (method && text_equal(method, "initialize"))
            return "initialize must not be part of a batch";
    }
    return NULL;
}

static json_t *answer_all(struct mcp_exchange *exchange, json_t *body)
{
    if (json_array_size(body) == 0)
        return mcp_answer(exchange, body);
    const char *objection = check_batch(exchange->req->http, body);
    if (objection) {
        exchange->status = 400;
        return mcp_error(NULL, RPC_INVALID_REQUEST, objection);
    }

    json_auto_t *responses = json_array();
    for (size_t i = 0; i < json_array_size(body); i++)
        json_array_append_new(responses, mcp_answer(exchange, json_array_get(body, i)));
    exchange->status = 200;
    return json_array_size(responses) > 0 ? TAKE(responses) : NULL;
}

/* A batch is read as an object's member, to be held to the same limits. The member's name is
 * random, so that text which is not one value cannot pass by naming it again. */
static json_t *read_wrapped(const struct buf *text, struct error *err)
{
    char name[37];
    random_uuid(name);
    auto_buf struct buf wrapped = BUF(BODY_MAX + KIB);
    buf_printf(&wrapped, "{\"%s\":", name);
    buf_add(&wrapped, buf_str(text), text->len);
    buf_add_str(&wrapped, "}");
    if (buf_check(&wrapped, "the request's body", err) < 0)
        return NULL;
    json_auto_t *object = json_read_object(wrapped.data, wrapped.len, err);
    if (json_object_size(object) == 1)
        return json_incref(json_object_get(object, name));
    error_fill(err, ERROR_INVALID, "the body is not a message or a batch of them, in JSON");
    return NULL;
}

static json_t *read_body(struct request *req, struct error *err)
{
    auto_buf struct buf text = BUF(BODY_MAX);
    text.failed = req->http->request->length > (int64_t)BODY_MAX;
    if (buf_check(&text, "the request's body", err) < 0 ||
        source_fill(&req->held_body, &text, SIZE_MAX, "the request's body", err) < 0)
        return NULL;
    const char *start = buf_str(&text);
    req->body = start[strspn(start, " \t\r\n")] == '{' ? json_read_object(start, text.len, err)
                                                       : read_wrapped(&text, err);
    return req->body;
}

static int post(struct request *req, struct error *err)
{
    struct http_exchange *http = req->http;
    if (check_origin(req, err) < 0)
        return -1;
    json_t *body = read_body(req, err);
    if (!body)
        return err->kind == ERROR_INVALID && !http->stalled
                   ? reply_json(req, 400, mcp_error(NULL, RPC_PARSE_ERROR, err->message))
                   : -1;

    /* After the body, so that a refusal can bear the request's id. */
    auto_choice struct choice choice = {0};
    if (choice_read(req, (const char *[]){NULL}, &choice, err) < 0)
        return -1;

    json_auto_t *secrets = read_secrets(http->request);
    struct mcp_exchange exchange = {req, .status = 200};
    exchange.caller = (struct caller){
        .selection = choice.selection,
        .root_did = req->root_did[0] ? req->root_did : NULL,
        .invoker_did = req->invoker_did[0] ? req->invoker_did : NULL,
        .skills_invocation = http_header(http, "X-Skills-Invocation"),
        .secrets = secrets,
        .socket = http->request->transport->fd,
        .progress = report_progress,
        .reserve = reserve,
        .context = &exchange,
    };
    json_t *response = answer_all(&exchange, body);
    http->closing |= io_ready(exchange.caller.socket, POLLRDHUP);
    if (!http->begun)
        return response ? reply_json(req, exchange.status, response) : reply_empty(req, 202);
    if (response)
        send_event(http, response);
    return http_end(http, err);
}

static void refuse(struct request *req, const struct error *err)
{
    int status = req->http->stalled ? 408 : status_for(err);
    if (req->http->begun)
        return;
    if (status == 401)
        http_add_header(req->http, "WWW-Authenticate", "Bearer");
    if (status == 429 || status == 503)
        http_add_header(req->http, "Retry-After", "1");
    json_t *id = json_object_get(req->body, "id");
    reply_json(req, status,
               mcp_error(json_is_string(id) || json_is_number(id) ? id : NULL,
                         status < 500 ? RPC_INVALID_REQUEST : RPC_INTERNAL_ERROR, err->message));
}

static const struct route routes[] = {
    {"POST", "/mcp", NEEDS_AGENT, TO_READ, post},
    {0},
};

const struct service mcp_service = {routes, refuse};
