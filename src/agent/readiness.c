#include "agent/readiness.h"

#include "agent/blueprint.h"
#include "base/text.h"
#include "http/json.h"

#define BLOCKER_MAX (16 * MIB)

/* Why the role is not satisfied, or NULL if it is. */
static const char *shortfall(const json_t *blueprint, const struct role *role)
{
    const json_t *section = blueprint_section(blueprint, role);
    const char *verdict = member_text(section, "verdict");
    if (!section)
        return "missing";
    if (text_equal(verdict, "fail"))
        return "failed";
    return role->stage->is_gating && !text_equal(verdict, "pass") ? "lacks a pass" : NULL;
}

const struct stage *readiness_stage(const struct pipeline *pipeline, const json_t *blueprint)
{
    const struct role *role = pipeline->roles;
    while (role < &pipeline->roles[pipeline->role_count - 1] && !shortfall(blueprint, role))
        role++;
    return role->stage;
}

static json_t *describe_blocker(const json_t *blueprint, const struct role *role)
{
    const json_t *reasons = json_object_get(blueprint_section(blueprint, role), "blockers");
    auto_buf struct buf text = BUF(BLOCKER_MAX);
    buf_printf(&text, "%s/%s: %s", role->stage->name, role->name, shortfall(blueprint, role));
    for (size_t i = 0; i < json_array_size(reasons); i++)
        if (json_is_string(json_array_get(reasons, i)))
            buf_printf(&text, "%s%s", i ? "; " : ": ",
                       json_string_value(json_array_get(reasons, i)));
    return json_text(buf_str(&text));
}

json_t *readiness_of(const struct pipeline *pipeline, const json_t *blueprint)
{
    json_auto_t *completed = json_array(), *blockers = json_array();
    bool is_blocked[PIPELINE_ROLES_MAX] = {0};
    size_t satisfied = 0;
    foreach_role (role, pipeline) {
        if (shortfall(blueprint, role)) {
            is_blocked[role->stage - pipeline->stages] = true;
            json_array_append_new(blockers, describe_blocker(blueprint, role));
        } else {
            satisfied++;
        }
    }
    for (size_t i = 0; i < pipeline->stage_count; i++)
        if (!is_blocked[i])
            json_array_append_new(completed, json_string(pipeline->stages[i].name));
    return json_pack("{ss sb sO sO sf}", "stage", readiness_stage(pipeline, blueprint)->name,
                     "complete", satisfied == pipeline->role_count, "completedStages", completed,
                     "blockers", blockers, "score",
                     (double)satisfied / (double)pipeline->role_count);
}

json_t *readiness_outline(const struct pipeline *pipeline, const json_t *blueprint,
                          const json_t *arguments, struct error *err)
{
    json_t *wanted = NULL;
    if (member_strings(arguments, "roles", JSON_ARRAY, &wanted, err) < 0)
        return NULL;
    json_auto_t *lines = json_array(),
                *contents = json_array_size(wanted) > 0 ? json_object() : NULL;
    for (size_t i = 0; i < json_array_size(wanted); i++) {
        const char *name = json_string_value(json_array_get(wanted, i));
        const struct role *role = pipeline_role(pipeline, name);
        if (!role) {
            error_fill(err, ERROR_INVALID,
                       "there is no role \"%.100s\": leave out roles to see the sections", name);
            return NULL;
        }
        json_object_set(contents, role->name,
                        json_object_get(blueprint_section(blueprint, role), "content"));
    }
    for (size_t i = 0; i < pipeline->role_count; i++) {
        json_t *line = json_copy(blueprint_section(blueprint, &pipeline->roles[i]));
        size_t size =
            json_dumpb(json_object_get(line, "content"), NULL, 0, JSON_COMPACT | JSON_ENCODE_ANY);
        json_object_del(line, "content");
        json_object_set_new(line, "contentBytes", json_integer((json_int_t)size));
        json_array_append_new(lines, line);
    }
    return json_pack("{ss sO sO*}", "brief", member_text(blueprint, "brief"), "sections", lines,
                     "content", contents);
}
