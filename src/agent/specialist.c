/* The agent that fills one role of a pipeline, and its two tools. */
#include "agent/kit.h"
#include "agent/pipeline_run.h"
#include "agent/readiness.h"
#include "base/text.h"
#include "http/json.h"

#define PROMPT_MAX (16 * MIB)

static void offer(const struct agent *agent, json_t *tools)
{
    json_array_append_new(tools, kit_describe("read_blueprint",
                                              "Get the brief and a list of the sections so far, "
                                              "with the full content of the roles that you name.",
                                              OUTLINE_PARAMETERS, false));
    json_array_append_new(
        tools,
        kit_describe("submit_section",
                     "Record your role's section of the blueprint, in place of any earlier one.",
                     "{\"type\": \"object\", \"required\": [\"content\"], \"properties\": {"
                     "\"content\": {\"anyOf\": [{\"type\": \"string\"}, {\"type\": \"object\"}], "
                     "\"description\": \"The section.\"},"
                     "\"verdict\": {\"type\": \"string\", \"enum\": [\"pass\", \"fail\"]},"
                     "\"blockers\": {\"type\": \"array\", \"items\": {\"type\": \"string\"}, "
                     "\"description\": \"With a fail: what must be put right.\"}}}",
                     true));
}

/* Only these three are taken, so no argument can choose the role. */
static json_t *read_submission(const json_t *arguments, struct error *err)
{
    const char *verdict = NULL;
    json_t *content = json_object_get(arguments, "content"), *blockers = NULL;
    if (member_str(arguments, "verdict", &verdict, err) < 0 ||
        member_strings(arguments, "blockers", JSON_ARRAY, &blockers, err) < 0)
        return NULL;
    if (!content || (verdict && !text_equal(verdict, "pass") && !text_equal(verdict, "fail"))) {
        error_fill(err, ERROR_INVALID, "%s",
                   content ? "\"verdict\" must be pass or fail" : "\"content\" is missing");
        return NULL;
    }
    return json_pack("{sO ss* sO*}", "content", content, "verdict", verdict, "blockers", blockers);
}

static json_t *call(struct agent *agent, const char *name, json_t *arguments, struct error *err)
{
    struct pipeline_run *run = agent->agency->run;
    if (text_equal(name, "read_blueprint")) {
        json_auto_t *blueprint = blueprint_get(&run->blueprint);
        return readiness_outline(&run->pipeline, blueprint, arguments, err);
    }
    json_auto_t *submission = read_submission(arguments, err);
    json_auto_t *blueprint =
        submission ? blueprint_submit(&run->blueprint, agent->role, submission, err) : NULL;
    agent->has_submitted |= blueprint != NULL;
    return blueprint ? json_pack("{sb ss}", "submitted", true, "stage",
                                 readiness_stage(&run->pipeline, blueprint)->name)
                     : NULL;
}

const struct kit specialist_kit = {.offer = offer, .call = call};

static int brief(struct agent *agent, const json_t *blueprint, const char *task, struct error *err)
{
    const struct role *role = agent->role;
    json_auto_t *instructions = instructions_for(agent);
    const char *opening = instructions    ? json_string_value(instructions)
                          : *role->prompt ? role->prompt
                                          : role->description;
    if (!*opening && role->skill[0] && role->stage->is_gating)
        return error_set(err, ERROR_NOT_FOUND,
                         "the gate %s has no instructions: the user must add the skill %s",
                         role->name, role->skill);

    auto_buf struct buf prompt = BUF(PROMPT_MAX), request = BUF(PROMPT_MAX);
    buf_printf(
        &prompt,
        "%s%sYou are the %s, in the stage \"%s\" of a pipeline. Call read_blueprint for the "
        "work so far, do your part, and call submit_section once. Then reply with a short "
        "summary.%s",
        opening, *opening ? "\n\n" : "", role->name, role->stage->name,
        role->stage->is_gating
            ? " This stage is a gate: give the verdict pass or fail, and with a fail the blockers."
            : "");
    buf_printf(&request, "The brief: %s%s%s", member_text(blueprint, "brief"),
               *task ? "\n\nFrom the conductor: " : "", task);
    return agent_begin(agent, buf_str(&prompt), err) < 0
               ? -1
               : agent_tell(agent, buf_str(&request), err);
}

static json_t *consult(const struct agent *conductor, const struct role *role, const char *task,
                       struct error *err)
{
    static const struct kit *const kits[] = {&specialist_kit, &hutch_kit, &worker_kit, NULL};
    struct pipeline_run *run = conductor->agency->run;
    auto_agent struct agent agent = {.agency = conductor->agency,
                                     .voice = conductor->voice,
                                     .link = conductor->link,
                                     .kits = kits,
                                     .allowed = json_deep_copy(role->tools),
                                     .role = role};
    agent.link.only_attaches = true;
    text_format(agent.voice.name, sizeof agent.voice.name, "%s", role->name);

    json_auto_t *before = blueprint_get(&run->blueprint);
    if (brief(&agent, before, task, err) < 0)
        return NULL;
    json_t *report = agent_report(&agent, agent_run(&agent, err), err);

    json_auto_t *after = blueprint_get(&run->blueprint);
    const json_t *section = blueprint_section(after, role);
    json_object_update_new(report,
                           json_pack("{sb sO* sO* ss}", "submitted", agent.has_submitted, "verdict",
                                     json_object_get(section, "verdict"), "blockers",
                                     json_object_get(section, "blockers"), "stage",
                                     readiness_stage(&run->pipeline, after)->name));
    return report;
}

/* Otherwise a gate could be called several times at once, for a pass to overwrite a fail. */
json_t *specialist_consult(const struct agent *conductor, const struct role *role, const char *task,
                           struct error *err)
{
    struct pipeline_run *run = conductor->agency->run;
    atomic_bool *is_at_work = &run->is_at_work[role - run->pipeline.roles];
    if (atomic_exchange(is_at_work, true)) {
        error_fill(err, ERROR_EXISTS, "the %s is at work already: call each role once in a reply",
                   role->name);
        return NULL;
    }
    json_t *report = consult(conductor, role, task, err);
    *is_at_work = false;
    return report;
}
