/* A role's instructions, from its skill.
 *
 * They are read in a sandbox that is made for just that. In the one where the work is done, a role
 * could have rewritten the instructions of the gate that is to judge it. */
#include "agent/pipeline_run.h"
#include "base/clock.h"
#include "base/lock.h"
#include "base/random.h"
#include "base/text.h"
#include "http/json.h"

#define INSTRUCTIONS_MAX MIB
#define SUCCESS_KEPT_MS (INT64_C(6) * 3600 * 1000)
#define FAILURE_KEPT_MS (INT64_C(5) * 60 * 1000)

static const char *after_header(const char *text)
{
    const char *end = strstr(text, "\n---");
    const char *body = end ? strchr(end + 1, '\n') : NULL;
    return body ? body + strspn(body, "\r\n") : "";
}

static json_t *read_loaded(const struct link *link, const struct voice *voice, const char *cid,
                           struct error *err)
{
    json_auto_t *loaded = link_use(link, voice, "load_skill", json_pack("{ss}", "cid", cid), err);
    char path[PATH_MAX];
    text_format(path, sizeof path, "%s/SKILL.md", member_text(loaded, "path"));
    auto_buf struct buf text = BUF(INSTRUCTIONS_MAX);
    if (!loaded || link_read_file(link, voice, path, &text, err) < 0)
        return NULL;
    if (!*after_header(buf_str(&text))) {
        error_fill(err, ERROR_INVALID, "its SKILL.md has only a header");
        return NULL;
    }
    return json_text(after_header(text.data));
}

static json_t *fetch(const struct agent *agent, struct error *err)
{
    const char *name = agent->role->skill;
    json_auto_t *found =
        link_use(&agent->link, &agent->voice, "list_skills", json_pack("{ss}", "query", name), err);
    if (!found)
        return NULL;
    const json_t *skills = json_object_get(found, "skills"), *skill = NULL;
    for (size_t i = 0; !skill && i < json_array_size(skills); i++)
        if (text_equal(member_text(json_array_get(skills, i), "name"), name))
            skill = json_array_get(skills, i);
    if (!skill) {
        const char *warning = member_text(found, "warning");
        error_fill(err, *warning ? ERROR_UNAVAILABLE : ERROR_NOT_FOUND, "%s",
                   *warning ? warning : "there is none");
        return NULL;
    }

    char key[37], path[128];
    random_uuid(key);
    text_format(path, sizeof path, "/mcp?key=skill-%s&persistent=false&net=none", key);
    const struct link clean = {agent->link.dial, agent->link.context, .path = path};
    json_t *text = read_loaded(&clean, &agent->voice, member_text(skill, "cid"), err);
    json_decref(link_use(&clean, &agent->voice, "sandbox_kill", json_object(), &(struct error){0}));
    return text;
}

json_t *instructions_for(const struct agent *specialist)
{
    struct pipeline_run *run = specialist->agency->run;
    const struct role *role = specialist->role;
    __auto_type kept = &run->instructions[role - run->pipeline.roles];
    HOLD(&run->lock);
    if (role->skill[0] && clock_steady_ms() >= kept->expires_ms) {
        struct error reason;
        json_decref(kept->text);
        kept->text = fetch(specialist, &reason);
        if (!kept->text && reason.kind == ERROR_CANCELED)
            return NULL;
        if (!kept->text && (role->names_skill || reason.kind != ERROR_NOT_FOUND))
            console_note(&specialist->voice, "the skill %s cannot be had: %s", role->skill,
                         reason.message);
        kept->expires_ms = clock_steady_ms() + (kept->text ? SUCCESS_KEPT_MS : FAILURE_KEPT_MS);
    }
    return json_deep_copy(kept->text);
}
