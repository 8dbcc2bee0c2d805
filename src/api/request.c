#include "api/request.h"

#include <inttypes.h>

#include "api/budget.h"
#include "base/text.h"
#include "sandbox/permit.h"

#define ARRAY_MAX (32 * MIB)

static const int statuses[ERROR_KIND_COUNT] = {
    [ERROR_INTERNAL] = 500,    [ERROR_INVALID] = 400,     [ERROR_UNAUTHENTICATED] = 401,
    [ERROR_FORBIDDEN] = 403,   [ERROR_NOT_FOUND] = 404,   [ERROR_EXISTS] = 409,
    [ERROR_TOO_LARGE] = 413,   [ERROR_LIMIT] = 429,       [ERROR_NO_SPACE] = 507,
    [ERROR_UNAVAILABLE] = 503, [ERROR_TIMEOUT] = 504,     [ERROR_CANCELED] = 499,
    [ERROR_CLOSED] = 500,      [ERROR_UNSUPPORTED] = 501, [ERROR_UNKNOWN_USER] = 401,
    [ERROR_NOT_RUNNING] = 404,
};

const char *request_param(const struct request *req, const char *name)
{
    const char *at = req->route->pattern;
    for (size_t i = 0; (at = strchr(at, '/')); i++) {
        const char *rest = *++at == '{' ? text_after(at + 1, name) : NULL;
        if (rest && *rest == '}')
            return req->segments[i];
    }
    abort(); /* the route and its handler disagree */
}

struct sandbox *request_sandbox(const struct request *req, struct error *err)
{
    return req->subject ? sandbox_retain(req->subject)
                        : permit_find(&req->key, request_param(req, "id"), err);
}

int request_check_may_mount(const struct request *req, struct error *err)
{
    return req->key.is_operator ? 0
                                : error_set(err, ERROR_FORBIDDEN,
                                            "only the operator's key may mount a folder of the "
                                            "host's (`hutch env --operator` prints it)");
}

const char *request_query(const struct request *req, const char *name)
{
    const char *text = query_get(&req->query, name);
    return text && *text ? text : NULL;
}

int request_read_json(struct request *req, size_t max_len, struct error *err)
{
    auto_buf struct buf text = BUF(max_len);
    text.failed = req->http->request->length > (int64_t)max_len;
    if (buf_check(&text, "the request's body", err) < 0 ||
        source_fill(&req->held_body, &text, SIZE_MAX, "the request's body", err) < 0)
        return -1;
    req->body =
        text.len ? json_read_object(text.data, text.len, err) : json_read_object("{}", 2, err);
    return req->body ? 0 : -1;
}

int request_query_int(const struct request *req, const char *name, int64_t min, int64_t max,
                      int64_t *value, struct error *err)
{
    const char *text = request_query(req, name);
    if (!text || text_to_int(text, min, max, value))
        return 0;
    return error_set(err, ERROR_INVALID, "%s must be a whole number from %" PRId64 " to %" PRId64,
                     name, min, max);
}

int reply_empty(struct request *req, int status)
{
    http_reply(req->http, status, NULL);
    return 0;
}

int reply_json(struct request *req, int status, json_t *value)
{
    json_reply(req->http, status, value);
    return 0;
}

int reply_written(struct request *req, int status)
{
    http_reply(req->http, status, "application/json");
    return 0;
}

void reply_begin_array(struct request *req, const char *member)
{
    if (member)
        buf_printf(&req->http->out, "{\"%s\":", member);
    buf_add_str(&req->http->out, "[");
}

int reply_add_item(struct request *req, json_t *item, struct error *err)
{
    struct buf *out = &req->http->out;
    if (out->len > 0 && out->data[out->len - 1] != '[')
        buf_add_str(out, ",");
    size_t before = out->len;
    json_append(out, item);
    if (out->len > ARRAY_MAX)
        return error_set(err, ERROR_TOO_LARGE, "the answer is larger than %zu MiB: ask for less",
                         ARRAY_MAX / MIB);
    return out->failed ? error_no_memory(err) : budget_charge(req, out->len - before, err);
}

int reply_end_array(struct request *req, int status)
{
    buf_add_str(&req->http->out, buf_str(&req->http->out)[0] == '{' ? "]}" : "]");
    return reply_written(req, status);
}

int status_for(const struct error *err)
{
    return statuses[err->kind];
}

void refuse_plainly(struct request *req, const struct error *err)
{
    if (req->http->begun)
        return; /* dropping the connection is the only way left to say so */

    buf_clear(&req->http->out);

    /* SDKs tell that a sandbox has gone by this status and these very words. */
    if (err->kind == ERROR_NOT_RUNNING && req->sandbox_id) {
        reply_json(req, 502,
                   json_pack("{so ss si}", "sandboxId", json_text(req->sandbox_id), "message",
                             "The sandbox was not found", "code", 502));
        return;
    }
    int status = req->http->stalled ? 408 : status_for(err);
    if (status == 429 || status == 503)
        http_add_header(req->http, "Retry-After", "1");
    reply_json(req, status,
               json_pack("{si so}", "code", status, "message", json_text(err->message)));
}
