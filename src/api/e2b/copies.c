/* Forks and snapshots. Both copy a sandbox's files, and not its memory. */
#include "api/e2b/describe.h"
#include "api/page.h"
#include "api/services.h"
#include "sandbox/fork.h"
#include "template/allowed.h"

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
    if (sandbox_fork(box, req->key.id, seconds, results, (size_t)count, err) < 0)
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
    if (name && *name &&
        (template_check_snapshot_name(req->tenant, name, err) < 0 ||
         allowed_to_displace(&req->key, name, err) < 0))
        return -1;

    auto_snapshot struct snapshot snapshot = {0};
    if (snapshot_take(box, name && *name ? name : NULL, &snapshot, err) < 0)
        return -1;
    return reply_json(req, 201,
                      describe_snapshot(snapshot.id, snapshot.name[0] ? snapshot.name : NULL));
}

static int add_to_page(const struct snapshot_row *row, void *page, struct error *err)
{
    return page_add(page, row->number, describe_snapshot(row->id, row->name), err);
}

static int list_snapshots(struct request *req, struct error *err)
{
    struct page page;
    if (page_begin(req, &page, err) < 0)
        return -1;
    const struct snapshot_query query = {.tenant = req->tenant,
                                         .name = request_query(req, "name"),
                                         .sandbox = request_query(req, "sandboxID"),
                                         .before = page.token,
                                         .limit = page.room + 1};
    return store_each_snapshot(&query, add_to_page, &page, err) < 0 ? -1
                                                                    : reply_end_array(req, 200);
}

static const struct route routes[] = {
    {"POST", "/sandboxes/{id}/fork", NEEDS_KEY, TO_FORK, fork_sandbox},
    {"POST", "/sandboxes/{id}/snapshots", NEEDS_KEY, TO_SAVE, take_snapshot},
    {"GET", "/snapshots", NEEDS_KEY, TO_READ, list_snapshots},

    {0},
};

const struct service e2b_copies_service = {routes, refuse_plainly};
