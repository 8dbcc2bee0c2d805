/* Leads each request to its handler: finds the route, checks access, takes a
 * share of the budget. */
#include "api/api.h"

#include "api/access.h"
#include "api/budget.h"
#include "api/destination.h"
#include "api/services.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/text.h"
#include "template/interpreter.h"

/* The server's come first, as both have a /health, and tags come before templates, one of whose
 * routes would take /templates/tags. */
static const struct service *const services[] = {
    &e2b_sandboxes_service,  &e2b_create_service,  &e2b_list_service,
    &e2b_copies_service,     &e2b_observe_service, &e2b_keys_service,
    &e2b_secrets_service,    &e2b_volumes_service, &e2b_volume_content_service,
    &e2b_builds_service,     &e2b_tags_service,    &e2b_templates_service,
    &v1_keys_service,        &v1_pairs_service,    &v1_tenants_service,
    &v1_templates_service,   &v1_ended_service,    &v1_artifacts_service,
    &v1_blobs_service,       &v1_profiles_service, &v1_js_service,
    &v1_apps_service,        &v1_actions_service,  &v1_skills_service,
    &v1_mcp_servers_service, &mcp_service,         &health_service,
    &identity_service,       &e2b_envd_service,    &e2b_process_service,
    &e2b_filesystem_service, &e2b_files_service,   &v1_grants_service,
};

static const struct api_settings *settings;

void api_prepare(const struct api_settings *given)
{
    settings = given;
    budget_prepare(settings);
}

/* Splits before decoding, so that %2F stays inside its segment. */
static int parse_target(struct request *req, char *target, struct error *err)
{
    char *path = strsep(&target, "?");
    if (*path++ != '/')
        return error_set(err, ERROR_INVALID, "the request's target must be a path");
    for (char *segment; (segment = strsep(&path, "/"));) {
        if (req->segment_count == COUNT(req->segments))
            return error_set(err, ERROR_NOT_FOUND, "no route has so long a path");
        if (!text_percent_decode(segment, false))
            return error_set(err, ERROR_INVALID, "the path has a malformed %%-escape, or a NUL");
        req->segments[req->segment_count++] = segment;
    }
    return query_parse(target, &req->query, err);
}

static bool path_matches(const struct request *req, const char *pattern)
{
    size_t i = 0;
    for (; *pattern++ == '/'; i++) {
        size_t len = strcspn(pattern, "/");
        if (i == req->segment_count)
            return false;
        const char *segment = req->segments[i];
        if (*pattern == '{' ? !*segment
                            : strlen(segment) != len || strncmp(segment, pattern, len) != 0)
            return false;
        pattern += len;
    }
    return i == req->segment_count;
}

/* Lists in `allowed` the methods that the path has, if the request's is not among them. */
static const struct service *find_route(struct request *req, struct buf *allowed)
{
    const char *method = text_equal(req->http->method, "HEAD") ? "GET" : req->http->method;
    for (size_t i = 0; i < COUNT(services); i++) {
        for (const struct route *route = services[i]->routes; route->method; route++) {
            if ((req->sandbox_id && route->access < NEEDS_SANDBOX_ID) ||
                !path_matches(req, route->pattern))
                continue;
            if (text_equal(route->method, method)) {
                req->route = route;
                return services[i];
            }
            if (!strstr(buf_str(allowed), route->method))
                buf_printf(allowed, "%s%s", allowed->len ? ", " : "", route->method);
        }
    }
    return NULL;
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
    if (req->route->handle(req, err) == 0)
        return 0;
    if (err->kind == ERROR_INTERNAL && !req->box) /* a sandbox's own troubles are its user's */
        log_error("%s %s: %s", req->route->method, req->route->pattern, err->message);
    return -1;
}

static void dispatch(struct request *req)
{
    struct error err;
    int result = destination_read(req, &err);
    if (answer_preflight(req))
        return;
    bool is_preview = req->sandbox_id && req->port != ENVD_PORT;
    if (result < 0 || (!is_preview && parse_target(req, req->http->request->target, &err) < 0)) {
        refuse_plainly(req, &err);
        return;
    }

    auto_buf struct buf allowed = BUF(KIB);
    req->route = is_preview ? e2b_preview_service.routes : NULL;
    const struct service *service = is_preview ? &e2b_preview_service : find_route(req, &allowed);
    if (!service)
        refuse_unrouted(req, &allowed);
    else if (run(req, &err) < 0 && err.kind != ERROR_CANCELED)
        service->refuse(req, &err);
}

static struct {
    pthread_mutex_t lock;
    int64_t open_requests;
    int64_t last_ended_ms;
    bool is_closed;
} traffic = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool count_request(int change)
{
    HOLD(&traffic.lock);
    traffic.open_requests += change;
    traffic.last_ended_ms = clock_steady_ms();
    return !traffic.is_closed;
}

bool api_close_if_quiet(int64_t since_ms)
{
    HOLD(&traffic.lock);
    return traffic.is_closed = traffic.open_requests == 0 && traffic.last_ended_ms <= since_ms;
}

void api_handle(struct http_exchange *http)
{
    if (!count_request(1))
        return;
    struct request req = {.http = http, .settings = settings};
    dispatch(&req);
    tether_untie(&req.tether);
    pass_end_use(&req.pass);
    budget_release(&req);
    release_sandbox(&req.subject);
    release_sandbox(&req.box);
    json_decref(req.body);
    count_request(-1);
}
