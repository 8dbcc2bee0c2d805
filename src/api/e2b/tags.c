/* The tags of templates. */
#include "api/services.h"
#include "base/text.h"
#include "template/allowed.h"
#include "template/build.h"

/* Returns the body's tags, and leaves the member that names the template in `reference`. */
static json_t *read_tags(struct request *req, const char *member, const char **reference,
                         struct error *err)
{
    json_t *tags = NULL;
    if (request_read_json(req, JSON_BODY_MAX, err) < 0 ||
        member_check_known(req->body, (const char *[]){member, "tags", NULL}, err) < 0 ||
        member_str(req->body, member, reference, err) < 0 ||
        member_strings(req->body, "tags", JSON_ARRAY, &tags, err) < 0)
        return NULL;
    if (*reference && json_array_size(tags) > 0)
        return allowed_to_change(&req->key, *reference, err) < 0 ? NULL : tags;
    error_fill(err, ERROR_INVALID, "\"%s\" and \"tags\" are required", member);
    return NULL;
}

static int assign(struct request *req, struct error *err)
{
    const char *target = NULL;
    auto_origin struct origin origin = {0};
    const json_t *given = read_tags(req, "target", &target, err);
    if (!given || template_resolve(req->tenant, target, &origin, err) < 0)
        return -1;
    json_auto_t *tags = build_read_tags(given, origin.template.name, err);
    if (!tags)
        return -1;

    auto_free char *text = json_dumps(tags, JSON_COMPACT);
    if (store_add_tags(origin.build.id, text, err) < 0)
        return -1;
    return reply_json(req, 201, json_pack("{ss sO}", "buildID", origin.build.id, "tags", tags));
}

static int unassign(struct request *req, struct error *err)
{
    const char *name = NULL;
    struct template_row template;
    const json_t *given = read_tags(req, "name", &name, err);
    if (!given || store_find_template(req->tenant, name, &template, err) < 0)
        return -1;
    json_auto_t *tags = build_read_tags(given, template.name, err);
    if (!tags)
        return -1;
    if (json_lists(tags, DEFAULT_TAG))
        return error_set(err, ERROR_INVALID,
                         "the tag " DEFAULT_TAG " can be moved, but not removed");

    auto_free char *text = json_dumps(tags, JSON_COMPACT);
    return store_delete_tags(template.id, text, err) < 0 ? -1 : reply_empty(req, 204);
}

static int add_to_reply(const struct tag_row *row, void *req, struct error *err)
{
    return reply_add_item(req,
                          json_pack("{ss ss ss}", "tag", row->tag, "buildID", row->build,
                                    "createdAt", clock_format(row->created_ms).text),
                          err);
}

static int list(struct request *req, struct error *err)
{
    struct template_row template;
    if (store_find_template(req->tenant, request_param(req, "template"), &template, err) < 0)
        return -1;
    reply_begin_array(req, NULL);
    return store_each_tag(template.id, add_to_reply, req, err) < 0 ? -1 : reply_end_array(req, 200);
}

static const struct route routes[] = {
    {"POST", "/templates/tags", NEEDS_KEY, TO_MANAGE, assign},
    {"DELETE", "/templates/tags", NEEDS_KEY, TO_MANAGE, unassign},
    {"GET", "/templates/{template}/tags", NEEDS_KEY, TO_READ, list},
    {0},
};

const struct service e2b_tags_service = {routes, refuse_plainly};
