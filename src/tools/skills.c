#include "tools/skills.h"

#include "base/text.h"
#include "store/skills.h"
#include "tools/skill_folder.h"
#include "tools/skill_registry.h"
#include "wire/skills.h"

#define CID_MAX 128

struct skill {
    char cid[CID_MAX + 1];
    char name[SKILL_NAME_MAX + 1];
    struct blob blob; /* with no digest unless it is the tenant's own */
};

static int note_own(const struct skill_row *row, void *context, struct error *err)
{
    struct skill *skill = context;
    text_format(skill->cid, sizeof skill->cid, "%s", row->cid);
    text_format(skill->name, sizeof skill->name, "%s", row->name);
    skill->blob = row->blob;
    return 0;
}

static int install_own(const struct call *call, struct operation *op, const struct skill *skill,
                       struct error *err)
{
    auto_file_source struct file_source tar =
        file_source_new(blob_open(call->caller->selection.tenant, skill->blob.digest, err));
    return tar.fd < 0 ? -1 : skill_folder_install(op, skill->cid, skill->name, &tar.source, err);
}

static int install_from_registry(const struct call *call, struct operation *op, struct skill *skill,
                                 struct error *err)
{
    if (!skill_registry_exists())
        return error_set(err, ERROR_NOT_FOUND, "not found: %s",
                         call->caller->root_did ? "this server has no registry of skills"
                                                : "list_skills shows those that there are");
    auto_buf struct buf archive = BUF(CAPSULE_TAR_MAX);
    auto_capsule struct capsule capsule = CAPSULE;
    if (skill_registry_get(call, skill->cid, &archive, err) < 0 ||
        capsule_read((struct span){buf_str(&archive), archive.len}, &capsule, err) < 0 ||
        call_reserve(call, capsule.tar.len, err) < 0)
        return -1;
    memcpy(skill->name, capsule.manifest.name, sizeof skill->name);
    op->wait = call_operation(call).wait;
    return skill_folder_install(op, skill->cid, skill->name,
                                &SPAN_SOURCE(capsule.tar.data, capsule.tar.len).source, err);
}

static struct operation operation_as_root(const struct call *call)
{
    struct operation op = call_operation(call);
    op.user = "root";
    return op;
}

/* `which` is a cid, or the name of one of the tenant's own. */
static int load(const struct call *call, const char *which, struct skill *skill, struct error *err)
{
    if (!text_made_of(which, TEXT_LOWER TEXT_UPPER TEXT_DIGITS "-_", CID_MAX))
        return error_set(err, ERROR_INVALID, "\"%.200s\" is not the cid of a skill", which);
    *skill = (struct skill){0};
    text_format(skill->cid, sizeof skill->cid, "%s", which);

    auto_turn struct workspace *turn = workspace_take_turn(&call->visit, err);
    if (!turn || store_each_skill(call->caller->selection.tenant, which, note_own, skill, err) < 0)
        return -1;
    auto_operation struct operation op = operation_as_root(call);
    int result = skill_folder_find(&op, skill->cid, skill->name, err);
    if (result == 0)
        result = *skill->blob.digest ? install_own(call, &op, skill, err)
                                     : install_from_registry(call, &op, skill, err);
    return result < 0 ? error_wrap(err, "loading the skill %s", which) : 0;
}

json_t *skill_prepare_run(const struct call *call, const char *cid, struct error *err)
{
    struct skill skill;
    if (load(call, cid, &skill, err) < 0)
        return NULL;
    const char *did = call->caller->root_did ? call->caller->root_did : "";
    const char *address = text_after(did, "did:ixo:");
    json_auto_t *variables = json_pack(
        "{ss ss ss ss}", "_SKILL_CONTEXT_USER_DID", did, "_SKILL_CONTEXT_USER_ADDRESS",
        address ? address : "", "_SKILL_CONTEXT_SANDBOX_ID", sandbox_info(call->visit.box)->id,
        "_SKILL_CONTEXT_TIMESTAMP", clock_format(clock_now_ms()).text);
    if (json_object_update(variables, call->caller->secrets) == 0)
        return TAKE(variables);
    (void)error_no_memory(err);
    return NULL;
}

static int load_skill(struct call *call, struct error *err)
{
    struct skill skill;
    if (load(call, call_string(call, "cid"), &skill, err) < 0)
        return -1;
    json_auto_t *files = json_array();
    auto_operation struct operation op = operation_as_root(call);
    int more = skill_folder_list(&op, skill.name, call_cap(call), files, err);
    if (more < 0)
        return -1;
    return call_answer(call,
                       json_pack("{ss ss ss+ sO so*}", "cid", skill.cid, "name", skill.name, "path",
                                 SKILLS_FOLDER "/", skill.name, "skillFiles", files, "truncated",
                                 more ? json_true() : NULL),
                       err);
}

struct search {
    const char *query; /* or NULL */
    json_t *found;
};

/* Each word of the query must be in its name or its description. */
static int add_if_wanted(const struct skill_row *row, void *context, struct error *err)
{
    const struct search *search = context;
    char words[KIB];
    text_format(words, sizeof words, "%s", search->query ? search->query : "");
    for (char *rest = words, *word; (word = strsep(&rest, " "));)
        if (!strcasestr(row->name, word) && !strcasestr(row->description, word))
            return 0;
    json_t *skill = json_pack("{ss ss ss}", "cid", row->cid, "name", row->name, "description",
                              row->description);
    return json_array_append_new(search->found, skill) < 0 ? error_no_memory(err) : 0;
}

/* Returns whether any had to go. */
static bool shorten(json_t *skills, size_t room)
{
    size_t count = json_array_size(skills);
    while (json_array_size(skills) > 0 && json_dumpb(skills, NULL, 0, JSON_COMPACT) > room)
        json_array_remove(skills, json_array_size(skills) - 1);
    return json_array_size(skills) < count;
}

static int list_skills(struct call *call, struct error *err)
{
    const char *query = call_string(call, "query");
    json_auto_t *skills = json_array();
    struct search search = {query && *query ? query : NULL, skills};
    if (store_each_skill(call->caller->selection.tenant, NULL, add_if_wanted, &search, err) < 0)
        return -1;

    int more = skill_registry_exists() ? skill_registry_list(call, search.query, skills, err) : 0;
    if (more < 0 && err->kind == ERROR_CANCELED)
        return -1;
    if (more < 0)
        text_format(call->visit.warning, sizeof call->visit.warning, "%s", err->message);
    bool is_cut = shorten(skills, MODEL_CAP) || more > 0;
    return call_answer(
        call, json_pack("{sO so*}", "skills", skills, "truncated", is_cut ? json_true() : NULL),
        err);
}

const struct tool skill_tools[] = {
    {"list_skills",
     "List the skills that can be loaded: packs of instructions and scripts for particular tasks. "
     "If the list is truncated, narrow it with a query.",
     {{"query", "string", false, "Words to look for in their names and descriptions."}},
     list_skills,
     NEEDS_NOTHING,
     FOR_KEYS,
     EFFECT_READS,
     TO_READ},
    {"load_skill",
     "Put a skill in the sandbox, read-only, under " SKILLS_FOLDER ", and list its files. Then "
     "read its SKILL.md, and give sandbox_run its cid when running its scripts.",
     {{"cid", "string", true, "The skill's cid."}},
     load_skill,
     NEEDS_SANDBOX,
     FOR_ALL,
     EFFECT_ADDS,
     TO_CONTROL},
    {0},
};
