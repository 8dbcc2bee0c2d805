#include "api/e2b/rpc.h"

#include <inttypes.h>

#include "api/budget.h"
#include "base/text.h"

#define CALL_TYPE "application/json"
#define STREAM_TYPE "application/connect+json"
#define CALL_TIMEOUT_MS 300000
#define KEEPALIVE_S 90
#define STREAM_PATIENCE_MS 3600000 /* a reader may be a person at a pager */

static const struct {
    const char *name;
    int status;
} codes[ERROR_KIND_COUNT] = {
    [ERROR_INTERNAL] = {"internal", 500},
    [ERROR_INVALID] = {"invalid_argument", 400},
    [ERROR_UNAUTHENTICATED] = {"unauthenticated", 401},
    [ERROR_FORBIDDEN] = {"permission_denied", 403},
    [ERROR_NOT_FOUND] = {"not_found", 404},
    [ERROR_EXISTS] = {"already_exists", 409},
    [ERROR_TOO_LARGE] = {"invalid_argument", 413},
    [ERROR_LIMIT] = {"resource_exhausted", 429},
    [ERROR_NO_SPACE] = {"resource_exhausted", 429},
    [ERROR_UNAVAILABLE] = {"unavailable", 503},
    [ERROR_TIMEOUT] = {"deadline_exceeded", 504},
    [ERROR_CANCELED] = {"canceled", 499},
    [ERROR_CLOSED] = {"internal", 500},
    [ERROR_UNSUPPORTED] = {"unimplemented", 501},
    [ERROR_UNKNOWN_USER] = {"unauthenticated", 401},
    [ERROR_NOT_RUNNING] = {"unavailable", 503},
};

static int read_number(const struct http_exchange *http, const char *name, int64_t max,
                       int64_t *value, struct error *err)
{
    const char *text = http_header(http, name);
    if (text && !text_to_int(text, 0, max, value))
        return error_set(err, ERROR_INVALID, "%s must be a whole number from 0 to %" PRId64, name,
                         max);
    return 0;
}

/* The user is sent as Basic credentials with no password. */
static int read_user(struct rpc *rpc, struct error *err)
{
    const char *authorization = http_header(rpc->req->http, "Authorization");
    const char *encoded = authorization ? text_after(authorization, "Basic ") : NULL;
    if (!encoded)
        return 0;
    if (!text_decode_base64(&rpc->user, encoded, strlen(encoded)))
        return error_set(err, ERROR_UNKNOWN_USER,
                         "invalid username: Authorization does not hold one");
    char *rest = rpc->user.data;
    const char *name = strsep(&rest, ":");
    rpc->op.user = *name ? name : NULL;
    return operation_check_user(&rpc->op, err);
}

static int open_rpc(struct rpc *rpc, struct request *req, const char *type, struct error *err)
{
    *rpc = (struct rpc){
        .req = req,
        .op = OPERATION(req->box, NULL, http_wait(req->http, CALL_TIMEOUT_MS)),
        .user = BUF(KIB),
        .pending = BUF(RPC_INPUT_MAX + MIB),
        .deadline = NEVER,
    };
    if (!http_has_type(req->http, type))
        return error_set(err, ERROR_INVALID, "this method's Content-Type must be %s", type);

    int64_t keepalive_s = 0;
    if (read_number(req->http, "Connect-Timeout-Ms", 9999999999, &rpc->timeout_ms, err) < 0 ||
        read_number(req->http, "Keepalive-Ping-Interval", 86400, &keepalive_s, err) < 0)
        return -1;
    rpc->keepalive_ms = 1000 * (keepalive_s ? keepalive_s : KEEPALIVE_S);
    if (rpc->timeout_ms)
        rpc->op.wait.deadline = rpc->deadline = clock_steady_ms() + rpc->timeout_ms;
    return read_user(rpc, err);
}

int rpc_open_call(struct rpc *rpc, struct request *req, size_t max_len, struct error *err)
{
    return open_rpc(rpc, req, CALL_TYPE, err) < 0 ? -1 : request_read_json(req, max_len, err);
}

int rpc_open_stream(struct rpc *rpc, struct request *req, struct error *err)
{
    if (open_rpc(rpc, req, STREAM_TYPE, err) < 0)
        return -1;
    struct span surplus;
    int messages = envelope_read(&req->held_body, &rpc->pending, JSON_BODY_MAX, &req->body, err);
    int more = messages <= 0 || rpc->pending.len > 0 ? messages
                                                     : source_read(&req->http->body, &surplus, err);
    if (more < 0)
        return -1;
    buf_free(&rpc->pending);
    return messages == 1 && !more
               ? 0
               : error_set(err, ERROR_INVALID, "the request must hold exactly one message");
}

static int tie_client(struct request *req, struct error *err)
{
    return tether_tie(&req->tether, req->box, req->http->request->transport->fd, err);
}

int rpc_open_client_stream(struct rpc *rpc, struct request *req, struct error *err)
{
    return open_rpc(rpc, req, STREAM_TYPE, err) < 0 ? -1 : tie_client(req, err);
}

void rpc_close(struct rpc *rpc)
{
    operation_close(&rpc->op);
    buf_free(&rpc->user);
    buf_free(&rpc->pending);
}

static int timed_out(const struct rpc *rpc, struct error *err)
{
    return error_set(err, ERROR_TIMEOUT, "the timeout of %" PRId64 " ms has passed",
                     rpc->timeout_ms);
}

int rpc_receive(struct rpc *rpc, struct error *err)
{
    struct request *req = rpc->req;
    json_decref(TAKE(req->body));
    if (rpc->pending.len == 0)
        buf_free(&rpc->pending);
    budget_refund(req);
    if (budget_charge(req, rpc->pending.capacity, err) < 0)
        return -1;

    req->http->patience_ms = MIN(STREAM_PATIENCE_MS, rpc->deadline - clock_steady_ms());
    int result = envelope_read(&req->held_body, &rpc->pending, RPC_INPUT_MAX, &req->body, err);
    return clock_steady_ms() >= rpc->deadline ? timed_out(rpc, err) : result;
}

struct buf *rpc_out(struct request *req)
{
    if (!req->http->begun) {
        req->http->patience_ms = STREAM_PATIENCE_MS;
        req->http->closing |= !req->http->request->complete;
        http_add_header(req->http, "X-Accel-Buffering", "no"); /* for a proxy in front */
        http_begin(req->http, 200, STREAM_TYPE, HTTP_LENGTH_UNKNOWN);
    }
    return &req->http->out;
}

static void add(struct request *req, int flags, json_t *message)
{
    struct buf *out = rpc_out(req);
    size_t begun = envelope_begin(out, flags);
    json_append(out, message);
    envelope_end(out, begun);
}

void rpc_add(struct request *req, json_t *message)
{
    add(req, ENVELOPE_MESSAGE, message);
}

int rpc_end_stream(struct request *req, struct error *err)
{
    add(req, ENVELOPE_LAST, json_object());
    return http_end(req->http, err);
}

int rpc_relay(struct rpc *rpc, int (*step)(struct rpc *rpc, struct error *err),
              const char *keepalive, struct error *err)
{
    if (tie_client(rpc->req, err) < 0)
        return -1;
    for (;;) {
        if (http_flush(rpc->req->http, err) < 0)
            return -1;
        rpc->op.wait.deadline = MIN(rpc->deadline, clock_steady_ms() + rpc->keepalive_ms);
        int result = step(rpc, err);
        if (result == 0)
            return rpc_end_stream(rpc->req, err);
        if (result < 0 && err->kind != ERROR_TIMEOUT)
            return -1;
        if (clock_steady_ms() >= rpc->deadline)
            return timed_out(rpc, err);
        if (result < 0)
            rpc_add(rpc->req, json_loads(keepalive, 0, NULL));
    }
}

void rpc_refuse(struct request *req, const struct error *err)
{
    /* In mid-stream this drops the connection, which is how SDKs expect to lose a sandbox. */
    if (err->kind == ERROR_NOT_RUNNING) {
        refuse_plainly(req, err);
        return;
    }

    json_t *error =
        json_pack("{ss so}", "code", codes[err->kind].name, "message", json_text(err->message));
    if (!req->http->begun &&
        (!http_has_type(req->http, STREAM_TYPE) || err->kind == ERROR_UNAUTHENTICATED)) {
        reply_json(req, codes[err->kind].status, error);
        return;
    }
    struct error nobody_to_tell;
    add(req, ENVELOPE_LAST, json_pack("{so}", "error", error));
    (void)http_end(req->http, &nobody_to_tell);
}
