/* Leaving a value for sandbox_write_file, so that it need not pass through a model. */
#include "api/services.h"
#include "base/random.h"
#include "base/text.h"
#include "store/values.h"

#define USUAL_TTL_S (24 * 3600)
#define MAX_TTL_S (30 * 24 * 3600)

/* A body that is not JSON is itself the value. */
static int read_value(struct request *req, struct buf *value, int64_t *ttl_s, struct error *err)
{
    if (!http_has_type(req->http, "application/json"))
        return source_fill(&req->held_body, value, SIZE_MAX, "the value", err);

    const char *text = NULL;
    if (request_read_json(req, 2 * VALUE_MAX, err) < 0 ||
        member_check_known(req->body, (const char *[]){"value", "ttl_seconds", NULL}, err) < 0 ||
        member_str(req->body, "value", &text, err) < 0 ||
        member_int(req->body, "ttl_seconds", 1, MAX_TTL_S, ttl_s, err) < 0)
        return -1;
    if (!text)
        return error_set(err, ERROR_INVALID, "\"value\" is required");
    buf_add_str(value, text);
    return buf_check(value, "the value", err);
}

static int create(struct request *req, struct error *err)
{
    int64_t ttl_s = USUAL_TTL_S;
    auto_buf struct buf value = BUF(VALUE_MAX);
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
    {"POST", "/v1/blobs", NEEDS_AGENT, create},
    {0},
};

const struct service v1_blobs_service = {routes, refuse_plainly};
