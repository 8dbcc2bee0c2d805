/* The tools of the agent that leads a pipeline. None of them writes a section. */
#include "agent/kit.h"
#include "agent/pipeline_run.h"
#include "agent/readiness.h"
#include "base/clock.h"
#include "base/text.h"
#include "http/json.h"

#define NO_PARAMETERS "{\"type\": \"object\", \"properties\": {}}"
#define START_PARAMETERS                                                                           \
    "{\"type\": \"object\", \"required\": [\"brief\"], \"properties\": {"                          \
    "\"brief\": {\"type\": \"string\", \"description\": \"All that the user wants.\"},"            \
    "\"restart\": {\"type\": \"boolean\", \"description\": \"Throw away the sections so far.\"}}}"
#define CONSULT_PARAMETERS                                                                         \
    "{\"type\": \"object\", \"properties\": {\"task\": {\"type\": \"string\", \"description\": "   \
    "\"What it should know beyond the brief and the blueprint.\"}}}"

static json_t *outline(const struct pipeline *pipeline, json_t *blueprint, json_t *arguments,
                       struct error *err)
{
    json_t *result = readiness_outline(pipeline, blueprint, arguments, err);
    json_object_set_new(result, "stage", json_string(readiness_stage(pipeline, blueprint)->name));
    return result;
}

static json_t *measure(const struct pipeline *pipeline, json_t *blueprint, json_t *arguments,
                       struct error *err)
{
    return readiness_of(pipeline, blueprint);
}

static json_t *assemble(const struct pipeline *pipeline, json_t *blueprint, json_t *arguments,
                        struct error *err)
{
    json_auto_t *readiness = readiness_of(pipeline, blueprint);
    if (!json_is_true(json_object_get(readiness, "complete")))
        return json_pack("{sb sO sO}", "assembled", false, "stage",
                         json_object_get(readiness, "stage"), "blockers",
                         json_object_get(readiness, "blockers"));
    json_auto_t *stages = json_object();
    foreach_role (role, pipeline) {
        if (!json_object_get(stages, role->stage->name))
            json_object_set_new(stages, role->stage->name, json_array());
        json_array_append(json_object_get(stages, role->stage->name),
                          blueprint_section(blueprint, role));
    }
    return json_pack("{sb s{ss ss sO ss}}", "assembled", true, "blueprint", "threadId",
                     member_text(blueprint, "threadId"), "brief", member_text(blueprint, "brief"),
                     "stages", stages, "assembledAt", clock_format(clock_now_ms()).text);
}

static const struct view {
    const char *name, *description, *parameters;
    json_t *(*give)(const struct pipeline *pipeline, json_t *blueprint, json_t *arguments,
                    struct error *err);
} views[] = {
    {"get_blueprint",
     "Get the brief and a list of the sections so far, with the full content of the roles that you "
     "name.",
     OUTLINE_PARAMETERS, outline},
    {"compute_readiness", "Get the present stage, and what blocks the blueprint.", NO_PARAMETERS,
     measure},
    {"assemble_blueprint", "Get the finished blueprint or, if it is not finished, what blocks it.",
     NO_PARAMETERS, assemble},
};

static void offer(const struct agent *agent, json_t *tools)
{
    const struct pipeline *pipeline = &agent->agency->run->pipeline;
    json_array_append_new(
        tools, kit_describe(pipeline->start_tool,
                            "Start the blueprint, which makes the first stage's specialists "
                            "available. One that exists is kept, unless you restart.",
                            START_PARAMETERS, true));
    for (size_t i = 0; i < COUNT(views); i++)
        json_array_append_new(
            tools, kit_describe(views[i].name, views[i].description, views[i].parameters, false));

    json_auto_t *blueprint = blueprint_get(&agent->agency->run->blueprint);
    const struct stage *stage = blueprint ? readiness_stage(pipeline, blueprint) : NULL;
    foreach_role (role, pipeline) {
        if (role->stage != stage)
            continue;
        json_auto_t *description = json_sprintf(
            "Have the %s write its section, or write it again. %s", role->name, role->description);
        json_array_append_new(tools, kit_describe(role->tool, json_string_value(description),
                                                  CONSULT_PARAMETERS, false));
    }
}

static const struct role *role_called(const struct pipeline *pipeline, const char *name)
{
    foreach_role (role, pipeline)
        if (text_equal(role->tool, name))
            return role;
    return NULL;
}

static int explain(const struct agent *agent, const char *name, struct error *err)
{
    struct pipeline_run *run = agent->agency->run;
    const struct role *role = role_called(&run->pipeline, name);
    json_auto_t *blueprint = blueprint_get(&run->blueprint);
    if (text_equal(name, "submit_section"))
        return error_set(err, ERROR_FORBIDDEN, "only a specialist can write a section: call one");
    if (role && !blueprint)
        return error_set(err, ERROR_FORBIDDEN, "there is no blueprint yet: call %s first",
                         run->pipeline.start_tool);
    if (role)
        return error_set(err, ERROR_FORBIDDEN,
                         "the %s works in the stage \"%s\", and the blueprint is in \"%s\": see "
                         "compute_readiness",
                         role->name, role->stage->name,
                         readiness_stage(&run->pipeline, blueprint)->name);
    return 0;
}

static json_t *start(struct pipeline_run *run, const json_t *arguments, struct error *err)
{
    bool restart = false;
    const char *brief = member_text(arguments, "brief");
    if (member_bool(arguments, "restart", &restart, err) < 0)
        return NULL;
    if (!*brief) {
        error_fill(err, ERROR_INVALID, "\"brief\" must be text that says what is wanted");
        return NULL;
    }
    json_auto_t *blueprint = blueprint_start(&run->blueprint, brief, restart, err);
    if (!blueprint)
        return NULL;

    const struct stage *stage = readiness_stage(&run->pipeline, blueprint);
    json_t *next = json_array();
    foreach_role (role, &run->pipeline)
        if (role->stage == stage)
            json_array_append_new(next, json_string(role->tool));
    return json_pack("{sb ss ss ss so}", "started", true, "threadId",
                     member_text(blueprint, "threadId"), "brief", member_text(blueprint, "brief"),
                     "stage", stage->name, "nextSpecialists", next);
}

static json_t *call(struct agent *agent, const char *name, json_t *arguments, struct error *err)
{
    struct pipeline_run *run = agent->agency->run;
    const struct role *role = role_called(&run->pipeline, name);
    if (role) {
        const char *task = "";
        return member_str(arguments, "task", &task, err) < 0
                   ? NULL
                   : specialist_consult(agent, role, task, err);
    }
    json_auto_t *blueprint = blueprint_get(&run->blueprint);
    for (const struct view *view = views; view < views + COUNT(views); view++)
        if (text_equal(view->name, name))
            return blueprint || view->give == assemble
                       ? view->give(&run->pipeline, blueprint, arguments, err)
                       : json_pack("{sb}", "started", false);
    return start(run, arguments, err);
}

/* So no blueprint is restarted or assembled while a specialist is at work on it. */
static enum pace pace_of(const char *name)
{
    return text_after(name, "call_") ? PACE_SIDE_BY_SIDE : PACE_IN_TURN;
}

const struct kit conductor_kit = {
    .offer = offer, .call = call, .pace_of = pace_of, .explain = explain};

void conductor_add_prompt(const struct pipeline *pipeline, struct buf *prompt)
{
    buf_printf(
        prompt,
        "You conduct a pipeline%s%s, whose specialists each write one section of a blueprint. "
        "You cannot write a section yourself. Call %s with the user's brief. Then call the "
        "specialists that you are offered, which are those of the present stage; the next "
        "stage opens when all of them are satisfied. A gate opens only on a pass. If one "
        "fails, see that its blockers are dealt with, and call it again. At the end call "
        "assemble_blueprint, and tell the user the outcome. The stages are:",
        *pipeline->name ? " called " : "", pipeline->name, pipeline->start_tool);
    foreach_role (role, pipeline) {
        if (role == pipeline->roles || role[-1].stage != role->stage)
            buf_printf(prompt, "\n- %s%s: %s", role->stage->name,
                       role->stage->is_gating ? " (a gate)" : "", role->name);
        else
            buf_printf(prompt, ", %s", role->name);
    }
    buf_printf(prompt, "%s%s", *pipeline->prompt ? "\n\n" : "", pipeline->prompt);
}
