/* Leads each request to its handler: finds the route, checks access, takes a
 * share of the budget. */
#include "api/api.h"

#include "api/access.h"
#include "api/budget.h"
#include "api/destination.h"
#include "api/router.h"
#include "api/services.h"
#include "api/traffic.h"
#include "base/log.h"
#include "base/text.h"
#include "template/interpreter.h"

static const struct api_settings *settings;

void api_prepare(const struct api_settings *given)
{
    settings = given;
    budget_prepare(settings);
}

static void refuse_unrouted(struct request *req, const struct buf *allowed)
{
    int status = allowed->len ? 405 : 404;
    if (allowed->len)
        http_add_header(req->http, "Allow", "%s", allowed->data);
    reply_json(
        req, status,
        json_pack("{si ss}", "code", status, "message",
                  allowed->len ? "this path does not take that method" : "there is no such route"));
}

/* No request is authorised by a cookie or by where it comes from, so any page may make one. */
static bool answer_preflight(struct request *req)
{
    struct http_exchange *http = req->http;
    req->answers_cors = !req->by_host || req->port == ENVD_PORT || req->port == INTERPRETER_PORT;
    if (!req->answers_cors || !http_header(http, "Origin"))
        return false;
    http_add_header(http, "Access-Control-Allow-Origin", "*");
    http_add_header(http, "Access-Control-Expose-Headers", "*");
    if (!text_equal(http->method, "OPTIONS"))
        return false;

    http_add_header(http, "Access-Control-Allow-Methods", "*");
    http_add_header(http, "Access-Control-Allow-Headers", "*, Authorization");
    http_add_header(http, "Access-Control-Max-Age", "7200");
    reply_empty(req, 204);
    return true;
}

static int run(struct request *req, struct error *err)
{
    bool anonymous = req->route->access == OPEN_TO_ALL || req->route->access == NEEDS_SANDBOX_ID;
    if (access_check(req, err) < 0 || (!anonymous && budget_admit(req, err) < 0) ||
        access_check_right(req, err) < 0)
        return -1;
    if (req->box && !anonymous && sandbox_wake(req->box, err) < 0)
        return -1;
    return req->route->handle(req, err);
}

static void dispatch(struct request *req)
{
    struct error err;
    int result = destination_read(req, &err);
    bool is_preview = req->sandbox_id && req->port != ENVD_PORT;
    if (!is_preview) /* a sandbox's own server may give ids of its own */
        http_add_header(req->http, "X-Request-Id", "%s", req->id);
    if (answer_preflight(req))
        return;
    if (result < 0 ||
        (!is_preview && router_read_target(req, req->http->request->target, &err) < 0)) {
        refuse_plainly(req, &err);
        return;
    }

    auto_buf struct buf allowed = BUF(KIB);
    req->route = is_preview ? e2b_preview_service.routes : NULL;
    const struct service *service = is_preview ? &e2b_preview_service : router_find(req, &allowed);
    if (!service) {
        refuse_unrouted(req, &allowed);
    } else if (run(req, &err) < 0 && err.kind != ERROR_CANCELED) {
        if (err.kind == ERROR_INTERNAL && !req->box) /* a sandbox's own troubles are its user's */
            log_error("%s %s: %s", req->route->method, req->route->pattern, err.message);
        service->refuse(req, &err);
    }
}

void api_handle(struct http_exchange *http)
{
    struct request req = {.http = http, .settings = settings};
    if (!traffic_begin(&req))
        return;
    dispatch(&req);
    tether_untie(&req.tether);
    pass_end_use(&req.pass);
    budget_release(&req);
    traffic_end(&req);
    release_sandbox(&req.subject);
    release_sandbox(&req.box);
    json_decref(req.body);
}
