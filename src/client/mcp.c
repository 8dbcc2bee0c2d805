#include "client/mcp.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/text.h"
#include "http/events.h"

#define EVENT_MAX (64 * MIB)
#define PLAIN_MAX 512
#define PLAIN TEXT_LOWER TEXT_UPPER TEXT_DIGITS "-._/:"

struct headers {
    struct buf text; /* the lines, each with its NUL */
    const char *lines[6];
};

static void headers_free(struct headers *headers)
{
    buf_free(&headers->text);
}

/* A value comes from the message, so it could otherwise end the line. */
static void add_header(struct buf *text, const char *name, const char *value)
{
    if (!*value || strlen(value) > PLAIN_MAX)
        return;
    buf_printf(text, "%s: ", name);
    if (text_made_of(value, PLAIN, PLAIN_MAX)) {
        buf_add_str(text, value);
    } else {
        buf_add_str(text, "=?base64?");
        text_add_base64(text, value, strlen(value));
        buf_add_str(text, "?=");
    }
    buf_add(text, "", 1);
}

static bool is_handshake(const json_t *message)
{
    return text_equal(call_text(message, "method"), "initialize");
}

static int make_headers(const struct mcp_post *post, struct headers *headers, struct error *err)
{
    struct buf *text = &headers->text;
    const json_t *params = json_object_get(post->message, "params");
    const char *declared =
        call_text(json_object_get(params, "_meta"), "io.modelcontextprotocol/protocolVersion");
    if (*declared) {
        add_header(text, "MCP-Protocol-Version", declared);
        add_header(text, "Mcp-Method", call_text(post->message, "method"));
        add_header(text, "Mcp-Name",
                   call_text(params, json_object_get(params, "name") ? "name" : "uri"));
    } else if (!is_handshake(post->message)) {
        HOLD(&post->session->lock);
        add_header(text, "MCP-Protocol-Version", post->session->version);
        if (post->session->id[0]) {
            buf_printf(text, "Mcp-Session-Id: %s", post->session->id);
            buf_add(text, "", 1);
        }
    }
    if (buf_check(text, "the request's headers", err) < 0)
        return -1;

    const char **line = headers->lines;
    *line++ = "Accept: application/json, text/event-stream";
    for (size_t at = 0; at < text->len; at += strlen(text->data + at) + 1)
        *line++ = text->data + at;
    return 0;
}

static json_t *read_stream(struct client *client, const struct mcp_post *post, struct error *err)
{
    auto_events struct events events = EVENTS(client_body(client), EVENT_MAX);
    for (;;) {
        int more = events_next(&events, err);
        if (more == 0)
            error_fill(err, ERROR_CLOSED, "the server ended its reply with no answer");
        if (more <= 0)
            return NULL;
        json_auto_t *message = json_loadb(events.data.data, events.data.len, JSON_ALLOW_NUL, NULL);
        if (!message) {
            error_fill(err, ERROR_INTERNAL, "the server sent an event that is not JSON");
            return NULL;
        }
        if (!json_object_get(message, "method"))
            return TAKE(message);
        if (post->notify)
            post->notify(post->context, message);
    }
}

static json_t *read_whole(struct client *client, int status, struct error *err)
{
    size_t len;
    const char *text = client_take_rest(client, &len, err);
    if (!text)
        return NULL;
    json_auto_t *reply = json_loadb(text, len, JSON_ALLOW_NUL, NULL);
    if (json_object_get(json_is_array(reply) ? json_array_get(reply, 0) : reply, "jsonrpc"))
        return TAKE(reply);
    call_failure(reply, status, err);
    return NULL;
}

static void note_session(struct client *client, struct mcp_session *session, const json_t *result)
{
    const char *id = client_header(client, "Mcp-Session-Id");
    HOLD(&session->lock);
    text_format(session->id, sizeof session->id, "%s", id ? id : "");
    text_format(session->version, sizeof session->version, "%s",
                call_text(result, "protocolVersion"));
}

int mcp_post(struct client *client, const struct mcp_post *post, json_t **answer, struct error *err)
{
    *answer = NULL;
    AUTO(headers_free) struct headers headers = {.text = BUF(4 * KIB)};
    if (make_headers(post, &headers, err) < 0)
        return -1;
    const struct client_request request = {.method = "POST",
                                           .path = post->path,
                                           .headers = headers.lines,
                                           .content_type = "application/json",
                                           .body = post->text,
                                           .timeout_ms = NEVER};
    int status = client_begin(client, &request, err);
    if (status < 0 || status == 202)
        return MIN(status, 0);

    const char *type = client_header(client, "Content-Type");
    *answer = type && text_after(type, "text/event-stream") ? read_stream(client, post, err)
                                                            : read_whole(client, status, err);
    const json_t *result = json_object_get(*answer, "result");
    if (result && is_handshake(post->message))
        note_session(client, post->session, result);
    return *answer ? 0 : -1;
}
