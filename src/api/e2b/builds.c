/* E2B's routes for building a template, in the order in which a client calls them. */
#include "api/services.h"
#include "template/allowed.h"
#include "template/build.h"

#define UPLOADS_PATH "/v1/uploads/"
#define LINES_MAX 100

static int read_limits(const struct request *req, struct sandbox_limits *limits, struct error *err)
{
    const struct sandbox_limits *caps = &req->settings->caps;
    int64_t free_mb = 0;
    if (member_int(req->body, "cpuCount", 1, caps->cpus, &limits->cpus, err) < 0 ||
        member_int(req->body, "memoryMB", MIN_MEMORY_MB, caps->memory_mb, &limits->memory_mb, err) <
            0 ||
        member_int(req->body, "minFreeDiskMb", 0, caps->disk_mb, &free_mb, err) < 0)
        return -1;
    limits->disk_mb = MAX(limits->disk_mb, free_mb);
    return 0;
}

static int request_build(struct request *req, struct error *err)
{
    static const char *const known[] = {"name",     "alias",         "tags",   "cpuCount",
                                        "memoryMB", "minFreeDiskMb", "teamID", NULL};
    struct build_request request = {req->tenant, "", .limits = req->settings->defaults};
    struct template_row template;
    auto_build_record struct build_record build = {0};
    if (request_read_json(req, JSON_BODY_MAX, err) < 0 ||
        member_check_known(req->body, known, err) < 0 ||
        member_str(req->body, "alias", &request.name, err) < 0 ||
        member_str(req->body, "name", &request.name, err) < 0 ||
        member_strings(req->body, "tags", JSON_ARRAY, &request.tags, err) < 0 ||
        read_limits(req, &request.limits, err) < 0 ||
        allowed_to_change(&req->key, request.name, err) < 0 ||
        build_request(&request, &template, &build, err) < 0)
        return -1;
    return reply_json(req, 202,
                      json_pack("{ss ss sb s[s] s[s] sO}", "templateID", template.id, "buildID",
                                build.id, "public", false, "names", template.name, "aliases",
                                template.name, "tags", json_object_get(build.settings, "tags")));
}

static int offer_upload(struct request *req, struct error *err)
{
    struct template_row template;
    const char *hash = request_param(req, "hash");
    if (store_find_template(req->tenant, request_param(req, "template"), &template, err) < 0 ||
        key_require_template(&req->key, template.name, err) < 0 || upload_check_hash(hash, err) < 0)
        return -1;
    auto_buf struct buf url = BUF(KIB);
    buf_printf(&url, "%s" UPLOADS_PATH, req->settings->url);
    upload_add_link(&template, hash, &url);
    return reply_json(
        req, 201,
        json_pack("{sb ss}", "present", upload_is_present(&template, hash), "url", url.data));
}

static int take_upload(struct request *req, struct error *err)
{
    int64_t size = req->http->request->length;
    if (size < 0)
        return error_set(err, ERROR_INVALID, "an upload must have a Content-Length");
    return upload_store(&req->upload, &req->http->body, size, err) < 0 ? -1 : reply_empty(req, 200);
}

static int find(const struct request *req, struct template_row *template,
                struct build_record *build, struct error *err)
{
    return store_find_template(req->tenant, request_param(req, "template"), template, err) < 0
               ? -1
               : template_find_build(template, request_param(req, "build"), build, err);
}

static int start(struct request *req, struct error *err)
{
    struct template_row template;
    auto_build_record struct build_record build = {0};
    if (find(req, &template, &build, err) < 0 || request_read_json(req, JSON_BODY_MAX, err) < 0 ||
        key_require_template(&req->key, template.name, err) < 0 ||
        allowed_to_follow(&req->key, req->body, err) < 0 ||
        build_start(&template, &build, req->body, err) < 0)
        return -1;
    return reply_empty(req, 202);
}

/* Each line is given twice: as an entry, and in an older form that is only text. */
static int add_line(const struct build_line *line, void *reply, struct error *err)
{
    json_t *entry = json_pack("{ss ss ss so}", "timestamp", clock_format(line->at_ms).text, "level",
                              line->level, "step", line->step, "message", json_text(line->message));
    if (json_array_append_new(json_object_get(reply, "logEntries"), entry) < 0 ||
        json_array_append(json_object_get(reply, "logs"), json_object_get(entry, "message")) < 0)
        return error_no_memory(err);
    return 0;
}

/* The lines are read after the status, so a build that has ended has all of its own. */
static int status(struct request *req, struct error *err)
{
    int64_t offset = 0, limit = LINES_MAX;
    struct template_row template;
    auto_build_record struct build_record build = {0};
    if (find(req, &template, &build, err) < 0 ||
        request_query_int(req, "logsOffset", 0, INT32_MAX, &offset, err) < 0 ||
        request_query_int(req, "limit", 0, LINES_MAX, &limit, err) < 0)
        return -1;

    json_auto_t *reply = json_pack("{ss ss ss s[] s[] sO*}", "templateID", template.id, "buildID",
                                   build.id, "status", build.status, "logs", "logEntries", "reason",
                                   json_object_get(build.settings, "reason"));
    if (store_each_build_line(build.id, offset, limit, add_line, reply, err) < 0)
        return -1;
    return reply_json(req, 200, TAKE(reply));
}

static const struct route routes[] = {
    {"POST", "/v3/templates", NEEDS_KEY, TO_MANAGE, request_build},
    {"GET", "/templates/{template}/files/{hash}", NEEDS_KEY, TO_MANAGE, offer_upload},
    {"PUT", UPLOADS_PATH "{link}", NEEDS_UPLOAD_LINK, BY_ACCESS, take_upload},
    {"POST", "/v2/templates/{template}/builds/{build}", NEEDS_KEY, TO_MANAGE, start},
    {"GET", "/templates/{template}/builds/{build}/status", NEEDS_KEY, TO_READ, status},
    {0},
};

const struct service e2b_builds_service = {routes, refuse_plainly};
