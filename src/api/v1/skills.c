/* A tenant's own collection of skills. */
#include "store/skills.h"
#include "api/budget.h"
#include "api/services.h"
#include "tools/artifacts.h"
#include "tools/capsule.h"

static json_t *describe(const struct skill_row *skill)
{
    return json_pack("{ss ss ss sI ss}", "cid", skill->cid, "name", skill->name, "description",
                     skill->description, "size", skill->blob.size, "created_at",
                     clock_format(skill->created_ms).text);
}

/* Not through held_body, which charges for each comma as if this were JSON. */
static int read_capsule(struct request *req, struct capsule *capsule, struct error *err)
{
    auto_buf struct buf archive = BUF(CAPSULE_TAR_MAX);
    struct span piece;
    int more;
    while ((more = source_read(&req->http->body, &piece, err)) > 0) {
        buf_add(&archive, piece.bytes, piece.len);
        if (buf_check(&archive, "the capsule", err) < 0 || budget_charge(req, piece.len, err) < 0)
            return -1;
    }
    if (more < 0 || budget_charge(req, CAPSULE_MAX, err) < 0)
        return -1;
    return capsule_read((struct span){buf_str(&archive), archive.len}, capsule, err);
}

static int add(struct request *req, struct error *err)
{
    auto_capsule struct capsule capsule = CAPSULE;
    auto_blob_batch struct blob_batch batch = BLOB_BATCH(req->tenant);
    struct skill_row skill = {.tenant = req->tenant,
                              .name = capsule.manifest.name,
                              .description = capsule.manifest.description};
    if (read_capsule(req, &capsule, err) < 0 ||
        blob_add(&batch, &SPAN_SOURCE(capsule.tar.data, capsule.tar.len).source,
                 (int64_t)capsule.tar.len, &skill.blob, err) < 0 ||
        blob_batch_commit(&batch, err) < 0)
        return -1;

    const struct cid cid = cid_of(&skill.blob);
    skill.cid = cid.text;
    skill.created_ms = clock_now_ms();
    return store_put_skill(&skill, err) < 0 ? -1 : reply_json(req, 201, describe(&skill));
}

static int add_to_reply(const struct skill_row *skill, void *req, struct error *err)
{
    return reply_add_item(req, describe(skill), err);
}

static int list(struct request *req, struct error *err)
{
    reply_begin_array(req, NULL);
    return store_each_skill(req->tenant, NULL, add_to_reply, req, err) < 0
               ? -1
               : reply_end_array(req, 200);
}

static int remove_skill(struct request *req, struct error *err)
{
    return store_delete_skill(req->tenant, request_param(req, "skill"), err) < 0
               ? -1
               : reply_empty(req, 204);
}

static const struct route routes[] = {
    {"POST", "/v1/skills", NEEDS_KEY, TO_MANAGE, add},
    {"GET", "/v1/skills", NEEDS_KEY, TO_READ, list},
    {"DELETE", "/v1/skills/{skill}", NEEDS_KEY, TO_MANAGE, remove_skill},
    {0},
};

const struct service v1_skills_service = {routes, refuse_plainly};
