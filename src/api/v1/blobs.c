/* Leaving a value for sandbox_write_file, so that it need not pass through a model. */
#include "api/services.h"
#include "base/random.h"
#include "base/text.h"
#include "store/values.h"

#define USUAL_TTL_S (24 * 3600)
#define MAX_TTL_S (30 * 24 * 3600)

#define HOW_TO_SEND                                                                                \
    "send either the bare value as application/octet-stream, or {\"value\", \"ttl_seconds\"} as "  \
    "application/json"

/* curl -d says that any body is a form. */
static int read_bare(struct request *req, struct buf *value, struct error *err)
{
    if (http_has_type(req->http, "multipart/form-data"))
        return error_set(err, ERROR_INVALID, "this is a form: " HOW_TO_SEND);
    if (source_fill(&req->held_body, value, SIZE_MAX, "the value", err) < 0)
        return -1;
    json_auto_t *wrapper = http_has_type(req->http, "application/x-www-form-urlencoded")
                               ? json_read_object(buf_str(value), value->len, err)
                               : NULL;
    return json_object_get(wrapper, "value")
               ? error_set(err, ERROR_INVALID, "the Content-Type is a form's: " HOW_TO_SEND)
               : 0;
}

static int read_value(struct request *req, struct buf *value, int64_t *ttl_s, struct error *err)
{
    if (!http_has_type(req->http, "application/json"))
        return read_bare(req, value, err);

    const char *text = NULL;
    if (request_read_json(req, 2 * VALUE_MAX, err) < 0 ||
        member_str(req->body, "value", &text, err) < 0)
        return -1;
    if (!text)
        return error_set(err, ERROR_INVALID, "there is no \"value\": " HOW_TO_SEND);
    if (member_check_known(req->body, (const char *[]){"value", "ttl_seconds", NULL}, err) < 0 ||
        member_int(req->body, "ttl_seconds", 1, MAX_TTL_S, ttl_s, err) < 0)
        return -1;
    buf_add_str(value, text);
    return buf_check(value, "the value", err);
}

static int create(struct request *req, struct error *err)
{
    int64_t ttl_s = USUAL_TTL_S;
    auto_buf struct buf value = BUF(VALUE_MAX);
    if (req->query.count > (request_query(req, "ttl_seconds") ? 1U : 0U))
        return error_set(err, ERROR_INVALID, "the query takes only ttl_seconds");
    if (request_query_int(req, "ttl_seconds", 1, MAX_TTL_S, &ttl_s, err) < 0 ||
        read_value(req, &value, &ttl_s, err) < 0)
        return -1;

    char id[22] = "blob_";
    random_text(id + strlen(id), 16, TEXT_DIGITS "abcdef");
    int64_t expires_ms = clock_now_ms() + ttl_s * 1000;
    if (store_add_value(req->tenant, id, (struct span){buf_str(&value), value.len}, expires_ms,
                        err) < 0)
        return -1;
    return reply_json(
        req, 201, json_pack("{ss ss}", "blob_id", id, "expires_at", clock_format(expires_ms).text));
}

static const struct route routes[] = {
    {"POST", "/v1/blobs", NEEDS_AGENT, TO_WORK, create},
    {0},
};

const struct service v1_blobs_service = {routes, refuse_plainly};
