#include "client/rpc.h"

#include <arpa/inet.h>

#include "base/clock.h"
#include "base/text.h"

#define ENVD_PORT "49983"
#define MESSAGE_MAX (16 * MIB)
#define USER_MAX 256

enum {
    ENVELOPE_SIZE = 5, /* the flags, then the length */
    ENVELOPE_LAST = 2,
};

struct routing {
    char id[128], token[512], user[512], lifetime[64];
    const char *lines[8];
};

static int route(const struct rpc *rpc, struct routing *routing, struct client_request *request,
                 struct error *err)
{
    *routing = (struct routing){0};
    const char **line = routing->lines;
    text_format(routing->id, sizeof routing->id, "E2b-Sandbox-Id: %s", rpc->box->id);
    text_format(routing->token, sizeof routing->token, "X-Access-Token: %s", rpc->box->token);
    *line++ = routing->id;
    *line++ = routing->token;
    *line++ = "E2b-Sandbox-Port: " ENVD_PORT;
    *line++ = "Connect-Protocol-Version: 1";

    if (rpc->lifetime_ms) {
        text_format(routing->lifetime, sizeof routing->lifetime, "Connect-Timeout-Ms: %jd",
                    (intmax_t)rpc->lifetime_ms);
        *line++ = routing->lifetime;
    }
    if (rpc->user) {
        char login[USER_MAX];
        if (strchr(rpc->user, ':') || !text_format(login, sizeof login, "%s:", rpc->user))
            return error_set(err, ERROR_INVALID, "'%s' is not a user's name", rpc->user);
        auto_buf struct buf encoded = BUF(2 * sizeof login);
        text_add_base64(&encoded, login, strlen(login));
        if (encoded.failed)
            return error_no_memory(err);
        text_format(routing->user, sizeof routing->user, "Authorization: Basic %s", encoded.data);
        *line++ = routing->user;
    }

    *request = (struct client_request){.method = "POST",
                                       .path = rpc->path,
                                       .headers = routing->lines,
                                       .timeout_ms = rpc->timeout_ms,
                                       .keyless = true};
    return 0;
}

static int explain(struct client *client, const struct remote *box, struct error *err)
{
    if (err->kind != ERROR_NOT_RUNNING)
        return -1;
    if (remote_is_paused(client, box))
        return remote_explain_paused(box, err);
    return error_set(err, ERROR_NOT_RUNNING,
                     "sandbox %s is no longer running: it was removed, or its time ran out",
                     box->id);
}

int rpc_call(struct client *client, const struct rpc *rpc, const json_t *message, json_t **reply,
             struct error *err)
{
    struct routing routing;
    struct client_request request;
    if (route(rpc, &routing, &request, err) < 0)
        return -1;
    return call_send(client, request, message, reply, err) < 0 ? explain(client, rpc->box, err) : 0;
}

int rpc_send(struct client *client, const struct rpc *rpc, const struct buf *message,
             struct error *err)
{
    struct routing routing;
    struct client_request request;
    if (route(rpc, &routing, &request, err) < 0)
        return -1;
    request.content_type = "application/json";
    request.body = message;
    return call_send(client, request, NULL, NULL, err) < 0 ? explain(client, rpc->box, err) : 0;
}

int rpc_open(struct client *client, const struct rpc *rpc, const json_t *message, struct error *err)
{
    struct routing routing;
    struct client_request request;
    auto_buf struct buf body = BUF(MESSAGE_MAX);
    buf_add(&body, (char[ENVELOPE_SIZE]){0}, ENVELOPE_SIZE);
    json_add(&body, message);
    if (buf_check(&body, "the request", err) < 0 || route(rpc, &routing, &request, err) < 0)
        return -1;
    uint32_t len = htonl((uint32_t)(body.len - ENVELOPE_SIZE));
    memcpy(body.data + 1, &len, sizeof len);

    request.content_type = "application/connect+json";
    request.body = &body;
    request.timeout_ms = NEVER;
    int status = client_begin(client, &request, err);
    if (status == 200)
        return 0;
    if (status > 0)
        call_refused(client, status, err);
    return explain(client, rpc->box, err);
}

/* A sandbox's streams are simply cut when it ends or pauses, so only asking tells that from a
 * fault. */
static int explain_cut(struct client *client, const struct remote *box, struct error *err)
{
    struct routing routing;
    struct client_request request;
    struct error probe;
    const struct rpc health = {.box = box, .path = "/health", .timeout_ms = 5000};
    if (err->kind != ERROR_CLOSED || route(&health, &routing, &request, &probe) < 0)
        return -1;
    request.method = "GET";
    if (call_send(client, request, NULL, NULL, &probe) < 0 && probe.kind == ERROR_NOT_RUNNING)
        err->kind = ERROR_NOT_RUNNING;
    return explain(client, box, err);
}

static int receive(struct client *client, const struct remote *box, json_t **message,
                   struct error *err)
{
    const char *envelope = client_take(client, ENVELOPE_SIZE, err);
    if (!envelope)
        return explain_cut(client, box, err);
    bool last = envelope[0] & ENVELOPE_LAST;
    uint32_t len;
    memcpy(&len, envelope + 1, sizeof len);
    len = ntohl(len);
    if (len > MESSAGE_MAX)
        return error_set(err, ERROR_TOO_LARGE, "the server sent a message that is too large");

    const char *text = client_take(client, len, err);
    if (!text)
        return explain_cut(client, box, err);
    if (!(*message = json_read_object(text, len, err)))
        return error_set(err, ERROR_INTERNAL, "the server sent a message that is not JSON");
    if (!last)
        return 0;
    const json_t *failure = json_object_get(*message, "error");
    return failure ? call_failure(failure, 200, err)
                   : error_set(err, ERROR_CLOSED, "the server ended the stream");
}

json_t *rpc_next(struct client *client, const struct remote *box, struct error *err)
{
    json_auto_t *message = NULL;
    return receive(client, box, &message, err) < 0 ? NULL : TAKE(message);
}
