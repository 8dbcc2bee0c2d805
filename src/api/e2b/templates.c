/* E2B's routes for finding, listing and deleting templates. */
#include "api/e2b/describe.h"
#include "api/page.h"
#include "api/services.h"
#include "base/text.h"
#include "template/allowed.h"
#include "template/builtin.h"

#define BATCH 16

static json_t *describe_build(const struct build_record *build)
{
    bool has_ended = text_equal(build->status, "ready") || text_equal(build->status, "error");
    const struct clock_text updated = clock_format(build->updated_ms);
    return json_pack("{ss ss ss ss ss* sO sO sO ss}", "buildID", build->id, "status", build->status,
                     "createdAt", clock_format(build->created_ms).text, "updatedAt", updated.text,
                     "finishedAt", has_ended ? updated.text : NULL, "cpuCount",
                     json_object_get(build->settings, "cpus"), "memoryMB",
                     json_object_get(build->settings, "memory_mb"), "diskSizeMB",
                     json_object_get(build->settings, "disk_mb"), "envdVersion", ENVD_VERSION);
}

static int add_tag(const struct tag_row *row, void *tags, struct error *err)
{
    return json_array_append_new(tags, json_string(row->tag)) < 0 ? error_no_memory(err) : 0;
}

/* One object serves as both of E2B's shapes. Its status is that of the default build, or else of
 * the latest. */
static json_t *describe(const struct template_row *template, struct error *err)
{
    auto_build_record struct build_record build = {0};
    json_auto_t *tags = json_array();
    bool has_default = template_find_build(template, DEFAULT_TAG, &build, err) == 0;
    if ((!has_default && template_find_build(template, NULL, &build, err) < 0) ||
        store_each_tag(template->id, add_tag, tags, err) < 0)
        return NULL;

    json_auto_t *whole = describe_build(&build);
    json_t *more = json_pack(
        "{ss s[s] s[s] sO sb sb ss sn ss? sI sI ss so*}", "templateID", template->id, "names",
        template->name, "aliases", template->name, "tags", tags, "public", false, "isDefault",
        false, "createdAt", clock_format(template->created_ms).text, "createdBy", "lastSpawnedAt",
        template->spawned_ms ? clock_format(template->spawned_ms).text : NULL, "spawnCount",
        template->spawn_count, "buildCount", template->build_count, "buildStatus", build.status,
        "defaultBuild", has_default ? describe_build(&build) : NULL);
    json_object_del(whole, "status");
    if (json_object_update_new(whole, more) == 0)
        return TAKE(whole);
    (void)error_no_memory(err);
    return NULL;
}

/* One that is being made or deleted at this moment has no build, and is left out. */
static int fill_page(struct page *page, struct error *err)
{
    struct template_row batch[BATCH];
    int count = BATCH;
    for (int64_t before = page->token; count == BATCH && page->room >= 0;) {
        if ((count = store_list_templates(page->req->tenant, before, batch, BATCH, err)) < 0)
            return -1;
        for (int i = 0; i < count; before = batch[i++].number) {
            json_t *item = describe(&batch[i], err);
            if (item ? page_add(page, batch[i].number, item, err) < 0
                     : err->kind != ERROR_NOT_FOUND)
                return -1;
        }
    }
    return reply_end_array(page->req, 200);
}

static int list_page(struct request *req, struct error *err)
{
    struct page page;
    return page_begin(req, &page, err) < 0 ? -1 : fill_page(&page, err);
}

static int list_all(struct request *req, struct error *err)
{
    reply_begin_array(req, NULL);
    return fill_page(&(struct page){.req = req, .room = INT64_MAX}, err);
}

static int find(const struct request *req, struct template_row *template, struct error *err)
{
    return store_find_template(req->tenant, request_param(req, "template"), template, err);
}

static int get(struct request *req, struct error *err)
{
    struct template_row template;
    json_t *description = find(req, &template, err) < 0 ? NULL : describe(&template, err);
    return description ? reply_json(req, 200, description) : -1;
}

/* `wanted` is a list with commas between, or NULL for any. */
static bool is_among(const char *word, const char *wanted)
{
    for (size_t len; wanted && *wanted; wanted += len + (wanted[len] == ',')) {
        len = strcspn(wanted, ",");
        if (len == strlen(word) && strncmp(wanted, word, len) == 0)
            return true;
    }
    return !wanted;
}

static int add_build(const struct build_row *row, void *context, struct error *err)
{
    struct page *page = context;
    json_auto_t *tags = json_loads(row->tags, 0, NULL);
    const char *wanted_tags = request_query(page->req, "tags");
    bool is_wanted = !wanted_tags;
    for (size_t i = 0; i < json_array_size(tags); i++)
        is_wanted |= is_among(json_string_value(json_array_get(tags, i)), wanted_tags);
    if (!is_wanted || !is_among(row->status, request_query(page->req, "statuses")))
        return 0;

    auto_build_record struct build_record build = {0};
    if (build_record_load(row, &build, err) < 0)
        return -1;
    json_t *item = describe_build(&build);
    json_object_set(item, "tags", tags);
    return page_add(page, row->number, item, err);
}

static int list_builds(struct request *req, struct error *err)
{
    struct page page;
    struct template_row template;
    if (find(req, &template, err) < 0 || page_begin(req, &page, err) < 0 ||
        store_each_build(&(struct build_query){template.id, .before = page.token}, add_build, &page,
                         err) < 0)
        return -1;
    return reply_end_array(req, 200);
}

/* A template that has never been built is not there yet, so that a client goes on to build it. */
static int find_alias(struct request *req, struct error *err)
{
    const char *reference = request_param(req, "template"), *id = reference;
    auto_origin struct origin origin = {0};
    bool built_in = builtin_named(reference);
    if ((!built_in && template_resolve(req->tenant, reference, &origin, err) == 0) ||
        (origin.template.has_tags && !strchr(reference, ':')))
        id = origin.template.id;
    else if (!built_in && snapshot_find(req->tenant, reference, &origin.snapshot, err) == 0)
        id = origin.snapshot.id;
    else if (!built_in)
        return -1;
    return reply_json(req, 200, json_pack("{ss sb}", "templateID", id, "public", built_in));
}

static int set_public(struct request *req, struct error *err)
{
    struct template_row template;
    bool is_public = false;
    if (find(req, &template, err) < 0 || request_read_json(req, JSON_BODY_MAX, err) < 0 ||
        key_require_template(&req->key, template.name, err) < 0 ||
        member_bool(req->body, "public", &is_public, err) < 0)
        return -1;
    if (is_public)
        return error_set(err, ERROR_INVALID,
                         "a template belongs to its tenant, and cannot be made public");
    return reply_json(req, 200, json_pack("{s[s]}", "names", template.name));
}

/* Snapshots are deleted by this route too. */
static int destroy(struct request *req, struct error *err)
{
    const char *reference = request_param(req, "template");
    auto_origin struct origin origin = {0};
    if (builtin_named(reference))
        return error_set(err, ERROR_FORBIDDEN, "%s is built in, and cannot be deleted", reference);
    if (find(req, &origin.template, err) == 0)
        return key_require_template(&req->key, origin.template.name, err) < 0 ||
                       template_delete(&origin.template, err) < 0
                   ? -1
                   : reply_empty(req, 204);
    if (template_resolve(req->tenant, reference, &origin, err) == 0)
        return error_set(err, ERROR_INVALID,
                         "%s names one tag: remove that tag, or delete all of the template as %s",
                         reference, origin.template.name);
    if (snapshot_find(req->tenant, reference, &origin.snapshot, err) < 0 ||
        allowed_to_displace(&req->key, origin.snapshot.id, err) < 0 ||
        snapshot_delete(&origin.snapshot, err) < 0)
        return -1;
    return reply_empty(req, 204);
}

static const struct route routes[] = {
    {"GET", "/templates", NEEDS_KEY, TO_READ, list_all},
    {"GET", "/v2/templates", NEEDS_KEY, TO_READ, list_page},
    {"GET", "/templates/aliases/{template}", NEEDS_KEY, TO_READ, find_alias},
    {"GET", "/v2/templates/{template}", NEEDS_KEY, TO_READ, get},
    {"GET", "/templates/{template}/builds", NEEDS_KEY, TO_READ, list_builds},
    {"PATCH", "/v2/templates/{template}", NEEDS_KEY, TO_MANAGE, set_public},
    {"DELETE", "/templates/{template}", NEEDS_KEY, TO_MANAGE, destroy},
    {0},
};

const struct service e2b_templates_service = {routes, refuse_plainly};
