/* Forks and snapshots. Both copy a sandbox's files, and not its memory. */
#include <inttypes.h>

#include "api/e2b/describe.h"
#include "api/services.h"
#include "base/text.h"
#include "sandbox/fork.h"
#include "template/template.h"

#define FORKS_MAX 100
#define PAGE_SIZE_MAX 100

static json_t *describe_fork(const struct fork_result *result)
{
    if (result->box)
        return json_pack("{so}", "sandbox", describe_for_connecting(result->box));
    return json_pack("{s{si so}}", "error", "code", status_for(&result->error), "message",
                     json_text(result->error.message));
}

static int fork_sandbox(struct request *req, struct error *err)
{
    int64_t count = 1, seconds = req->settings->default_lifetime_s;
    auto_sandbox struct sandbox *box = request_sandbox(req, err);
    if (!box || request_read_json(req, JSON_BODY_MAX, err) < 0 ||
        member_check_known(req->body, (const char *[]){"count", "timeout", NULL}, err) < 0 ||
        member_int(req->body, "count", 1, FORKS_MAX, &count, err) < 0 ||
        member_int(req->body, "timeout", 1, req->settings->max_lifetime_s, &seconds, err) < 0)
        return -1;

    auto_free struct fork_result *results = calloc((size_t)count, sizeof *results);
    if (!results)
        return error_no_memory(err);
    if (sandbox_fork(box, seconds, results, (size_t)count, err) < 0)
        return -1;

    json_t *reply = json_array();
    for (int64_t i = 0; i < count; i++) {
        json_array_append_new(reply, describe_fork(&results[i]));
        release_sandbox(&results[i].box);
    }
    return reply_json(req, 201, reply);
}

static json_t *describe_snapshot(const char *id, const char *name)
{
    return json_pack("{so s[s*]}", "snapshotID",
                     name ? json_string(name) : json_sprintf("%s:default", id), "names", name);
}

static int take_snapshot(struct request *req, struct error *err)
{
    const char *name = NULL;
    bool memory = false;
    auto_sandbox struct sandbox *box = request_sandbox(req, err);
    if (!box || request_read_json(req, JSON_BODY_MAX, err) < 0 ||
        member_check_known(req->body, (const char *[]){"name", "memory", NULL}, err) < 0 ||
        member_str(req->body, "name", &name, err) < 0 ||
        member_bool(req->body, "memory", &memory, err) < 0)
        return -1;
    if (memory)
        return error_set(err, ERROR_INVALID,
                         "a snapshot holds only files: leave \"memory\" out, or make it false");
    if (name && builtin_named(name))
        return error_set(err, ERROR_INVALID,
                         "%s is the name of a built-in template: choose another", name);

    auto_snapshot struct snapshot snapshot = {0};
    if (snapshot_take(box, name && *name ? name : NULL, &snapshot, err) < 0)
        return -1;
    return reply_json(req, 201,
                      describe_snapshot(snapshot.id, snapshot.name[0] ? snapshot.name : NULL));
}

struct page {
    struct request *req;
    int64_t room;
    int64_t last;
};

static int add_to_page(const struct snapshot_row *row, void *context, struct error *err)
{
    struct page *page = context;
    if (page->room-- == 0) {
        http_add_header(page->req->http, "X-Next-Token", "%" PRId64, page->last);
        return 0;
    }
    page->last = row->number;
    return reply_add_item(page->req, describe_snapshot(row->id, row->name), err);
}

static int list_snapshots(struct request *req, struct error *err)
{
    struct page page = {.req = req, .room = PAGE_SIZE_MAX};
    struct snapshot_query query = {.tenant = req->tenant,
                                   .name = request_query(req, "name"),
                                   .sandbox = request_query(req, "sandboxID")};
    if (request_query_int(req, "limit", 1, INT32_MAX, &page.room, err) < 0 ||
        request_query_int(req, "nextToken", 1, INT64_MAX, &query.before, err) < 0)
        return -1;
    page.room = MIN(page.room, PAGE_SIZE_MAX);
    query.limit = page.room + 1;

    reply_begin_array(req, NULL);
    return store_each_snapshot(&query, add_to_page, &page, err) < 0 ? -1
                                                                    : reply_end_array(req, 200);
}

static int delete_snapshot(struct request *req, struct error *err)
{
    const char *reference = request_param(req, "template");
    if (builtin_named(reference))
        return error_set(err, ERROR_FORBIDDEN, "%s is built in, and cannot be deleted", reference);
    auto_snapshot struct snapshot snapshot = {0};
    if (snapshot_find(req->tenant, reference, &snapshot, err) < 0 ||
        snapshot_delete(&snapshot, err) < 0)
        return -1;
    return reply_empty(req, 204);
}

static int find_template(struct request *req, struct error *err)
{
    const char *reference = request_param(req, "template");
    auto_snapshot struct snapshot snapshot = {0};
    bool built_in = builtin_named(reference);
    if (!built_in && snapshot_find(req->tenant, reference, &snapshot, err) < 0)
        return -1;
    return reply_json(
        req, 200,
        json_pack("{ss sb}", "templateID", built_in ? reference : snapshot.id, "public", built_in));
}

static const struct route routes[] = {
    {"POST", "/sandboxes/{id}/fork", NEEDS_KEY, fork_sandbox},
    {"POST", "/sandboxes/{id}/snapshots", NEEDS_KEY, take_snapshot},
    {"GET", "/snapshots", NEEDS_KEY, list_snapshots},
    {"DELETE", "/templates/{template}", NEEDS_KEY, delete_snapshot},
    {"GET", "/templates/aliases/{template}", NEEDS_KEY, find_template},
    {0},
};

const struct service e2b_copies_service = {routes, refuse_plainly};
