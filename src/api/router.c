#include "api/router.h"

#include "api/services.h"
#include "base/text.h"

/* The server's come first, as both have a /health, and tags come before templates, one of whose
 * routes would take /templates/tags. */
static const struct service *const services[] = {
    &e2b_sandboxes_service,  &e2b_create_service,   &e2b_list_service,
    &e2b_copies_service,     &e2b_observe_service,  &e2b_keys_service,
    &e2b_secrets_service,    &e2b_volumes_service,  &e2b_volume_content_service,
    &e2b_builds_service,     &e2b_tags_service,     &e2b_templates_service,
    &v1_keys_service,        &v1_pairs_service,     &v1_tenants_service,
    &v1_templates_service,   &v1_ended_service,     &v1_artifacts_service,
    &v1_blobs_service,       &v1_profiles_service,  &v1_js_service,
    &v1_apps_service,        &v1_actions_service,   &v1_skills_service,
    &v1_mcp_servers_service, &mcp_service,          &health_service,
    &identity_service,       &e2b_envd_service,     &e2b_process_service,
    &e2b_filesystem_service, &e2b_files_service,    &v1_grants_service,
    &metrics_service,        &v1_sandboxes_service, &v1_activity_service,
    &dashboard_service,
};

/* Splits before decoding, so that %2F stays inside its segment. */
int router_read_target(struct request *req, char *target, struct error *err)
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

const struct service *router_find(struct request *req, struct buf *allowed)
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
