/* Creating a sandbox: at most once, if the client sends an idempotency key. */
#include "api/e2b/describe.h"
#include "api/e2b/spec.h"
#include "api/services.h"
#include "base/log.h"
#include "base/text.h"
#include "http/digest.h"
#include "store/attempts.h"
#include "template/builtin.h"

static const struct {
    int status;
    const char *code;
    const char *message;
} conflicts[] = {
    [ATTEMPT_MISMATCH] = {409, "idempotency_request_mismatch",
                          "this Idempotency-Key was used for a different request"},
    [ATTEMPT_IN_PROGRESS] = {409, "idempotency_in_progress",
                             "the first request with this Idempotency-Key is still being handled"},
    [ATTEMPT_INTERRUPTED] = {422, "idempotency_outcome_unknown",
                             "the server stopped during the first request with this "
                             "Idempotency-Key: list the sandboxes to see whether it made one"},
};

/* It may have been deleted or replaced since it was found. SDKs try again after a 503. */
static int blame_snapshot(const struct request *req, const struct snapshot *used, struct error *err)
{
    struct error lookup;
    auto_snapshot struct snapshot present = {0};
    const char *name = json_string_value(json_object_get(req->body, "templateID"));
    if (snapshot_find(req->tenant, name, &present, &lookup) < 0)
        *err = lookup;
    else if (!text_equal(present.id, used->id))
        error_fill(err, ERROR_UNAVAILABLE, "the snapshot %s was being replaced: try again", name);
    return -1;
}

/* Leaves the reply's body in the exchange. */
static int make(struct request *req, struct error *err)
{
    auto_order struct order order = {0};
    const struct snapshot *snapshot = &order.origin.snapshot;
    if (spec_read(req, &order, err) < 0) {
        /* A template takes longer to build than an SDK goes on trying. */
        if (err->kind == ERROR_UNAVAILABLE && builtins_check_base(&(struct error){0}) == 0)
            http_add_header(req->http, "Should-Retry", "false");
        return -1;
    }

    auto_sandbox struct sandbox *box = sandbox_create(&order.spec, err);
    if (!box)
        return snapshot->id[0] && err->kind == ERROR_INTERNAL ? blame_snapshot(req, snapshot, err)
                                                              : -1;
    text_format(req->made, sizeof req->made, "%s", sandbox_info(box)->id);
    if (order.origin.template.id[0])
        store_note_spawn(order.origin.template.id);
    json_append(&req->http->out, describe_for_connecting(box));
    return 0;
}

/* A failure is not remembered, so a retry gets another try. */
static int make_and_remember(struct request *req, const char *key, struct error *err)
{
    struct error failure;
    int result = make(req, err);
    if ((result < 0
             ? store_withdraw_attempt(req->tenant, key, &failure)
             : store_finish_attempt(req->tenant, key, buf_str(&req->http->out), &failure)) < 0)
        log_warning("noting the outcome of a create: %s", failure.message);
    return result;
}

static int begin_attempt(struct request *req, const char *key, struct error *err)
{
    if (!text_made_of(key, TEXT_LOWER TEXT_UPPER TEXT_DIGITS "-_", 255))
        return error_set(err, ERROR_INVALID,
                         "an Idempotency-Key is 1 to 255 letters, digits, '-' and '_'");

    /* The reply that is kept has tokens, so only keys that have the same sandboxes may share it. */
    bool is_usual = key_holds_everything(&req->key) && !req->key.is_operator;
    json_auto_t *asked =
        is_usual ? json_incref(req->body) : json_pack("[sO]", req->key.id, req->body);
    auto_free char *request = json_dumps(asked, JSON_COMPACT | JSON_SORT_KEYS);
    if (!request)
        return error_no_memory(err);
    return store_begin_attempt(req->tenant, key, digest_of(request, strlen(request)).hex,
                               &req->http->out, err);
}

static int create(struct request *req, struct error *err)
{
    const char *key = http_header(req->http, "Idempotency-Key");
    if (request_read_json(req, JSON_BODY_MAX, err) < 0)
        return -1;

    int attempt = key ? begin_attempt(req, key, err) : ATTEMPT_FIRST;
    if (attempt < 0 ||
        (attempt == ATTEMPT_FIRST && (key ? make_and_remember(req, key, err) : make(req, err)) < 0))
        return -1;
    int status = conflicts[attempt].status;
    if (status)
        return reply_json(req, status,
                          json_pack("{si ss ss}", "code", status, "error_code",
                                    conflicts[attempt].code, "message",
                                    conflicts[attempt].message));
    return reply_written(req, 201);
}

static const struct route routes[] = {
    {"POST", "/sandboxes", NEEDS_KEY, TO_SPAWN, create},
    {"POST", "/v2/sandboxes", NEEDS_KEY, TO_SPAWN, create},
    {0},
};

const struct service e2b_create_service = {routes, refuse_plainly};
