#include "agent/session.h"

#include <signal.h>

#include "agent/briefing.h"
#include "agent/kit.h"
#include "agent/readiness.h"
#include "agent/workers.h"
#include "base/text.h"
#include "client/call.h"
#include "http/json.h"

#define EXIT_INTERRUPTED (128 + SIGINT)
#define TEXT_MAX (16 * MIB)

#define PROMPT                                                                                     \
    "You are an agent who gets work done for the user in a Linux sandbox, with the tools that "    \
    "you are given. Look before you change anything, and check the result by running it. When "    \
    "the task is done, or you need the user's word, reply briefly and with no tool call."

void session_free(struct session *session)
{
    agent_free(&session->first);
    for (size_t i = 0; i < COUNT(session->run.instructions); i++)
        json_decref(session->run.instructions[i].text);
    blueprint_close(&session->run.blueprint);
    pipeline_free(&session->run.pipeline);
    conversation_close(&session->conversation);
    json_decref(session->agency.tools);
    buf_free(&session->agency.briefing);
    model_free(&session->agency.model);
}

static int learn_rights(struct agency *agency, struct error *err)
{
    json_auto_t *key = NULL;
    auto_client struct client *client = agency->link.dial(agency->link.context, err);
    if (!client || call_json(client, "GET", "/v1/whoami", NULL, &key, err) < 0)
        return -1;
    agency->may_spawn = json_lists(json_object_get(key, "holds"), "spawn");
    return 0;
}

static int check_names(const struct agency *agency, const json_t *names, struct error *err)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i)), *nearest = WORKER_TOOL;
        for (size_t j = 0; j < json_array_size(agency->tools); j++) {
            const char *known = call_text(json_array_get(agency->tools, j), "name");
            if (text_distance(name, known) < text_distance(name, nearest))
                nearest = known;
        }
        if (!text_equal(name, nearest))
            return error_set(
                err, ERROR_INVALID,
                "\"%.100s\" is not among the tools that /mcp gives this key: the nearest is %s",
                name, nearest);
    }
    return 0;
}

/* Leaves in `names`, where NULL means all, only those that are in `only`. */
static int restrict_to(const struct agency *agency, json_t **names, json_t *only, struct error *err)
{
    if (check_names(agency, *names, err) < 0)
        return -1;
    if (!*names)
        *names = json_incref(only);
    for (size_t i = json_array_size(*names); only && i-- > 0;)
        if (!json_lists(only, json_string_value(json_array_get(*names, i))))
            json_array_remove(*names, i);
    return 0;
}

static int settle_tools(struct session *session, json_t *only, struct error *err)
{
    struct pipeline *pipeline = &session->run.pipeline;
    if (check_names(&session->agency, only, err) < 0)
        return error_wrap(err, "in --tools");
    for (struct role *role = pipeline->roles; role < pipeline->roles + pipeline->role_count; role++)
        if (restrict_to(&session->agency, &role->tools, only, err) < 0)
            return error_wrap(err, "in the pipeline's role %s", role->name);
    if (restrict_to(&session->agency, &pipeline->tools, only, err) < 0)
        return error_wrap(err, "in the pipeline's conductor");
    session->first.allowed = json_incref(pipeline->tools);
    return 0;
}

int session_begin(struct session *session, const struct buf *pipeline, json_t *tools,
                  struct error *err)
{
    static const struct kit *const plain_kits[] = {&hutch_kit, &worker_kit, NULL};
    static const struct kit *const conductors_kits[] = {&conductor_kit, &hutch_kit, &worker_kit,
                                                        NULL};
    struct agency *agency = &session->agency;
    struct conversation *conversation = &session->conversation;
    struct agent *first = &session->first;
    agency->briefing = BUF(TEXT_MAX);
    agency->run = pipeline->len > 0 ? &session->run : NULL;
    *first = (struct agent){.agency = agency,
                            .voice = {.stop = console_catch_interrupt(err)},
                            .link = agency->link,
                            .kits = agency->run ? conductors_kits : plain_kits,
                            .conversation = conversation};
    if (first->voice.stop < 0 || learn_rights(agency, err) < 0 ||
        briefing_gather(agency, conversation, &first->voice, err) < 0 ||
        settle_tools(session, tools, err) < 0 ||
        (conversation->dir < 0 && conversation_create(conversation, pipeline, err) < 0) ||
        (agency->run && blueprint_open(&agency->run->blueprint, conversation, err) < 0))
        return -1;
    console_note(&first->voice, "conversation %s, with %s", conversation->id, agency->model.name);

    if (!kit_named(agency->tools, "sandbox_run"))
        console_note(&first->voice,
                     "this key holds neither spawn nor manage, so it cannot use a sandbox");

    auto_buf struct buf prompt = BUF(TEXT_MAX);
    if (agency->run)
        conductor_add_prompt(&agency->run->pipeline, &prompt);
    else
        buf_add_str(&prompt, PROMPT);
    return agent_begin(first, buf_str(&prompt), err) < 0 ? -1 : agent_recall(first, err);
}

/* Returns the exit status. */
static int take_turn(struct session *session, const char *task, struct error *err)
{
    struct agent *first = &session->first;

    if (task && agent_tell(first, task, err) < 0)
        return -1;
    session->agency.workers_started = 0;
    int outcome = agent_owes_answer(first) ? agent_run(first, err) : AGENT_ANSWERED;
    if (outcome == AGENT_OUT_OF_STEPS) {
        console_note(&first->voice, "stopped at the limit on steps, which is %jd",
                     (intmax_t)session->agency.max_steps);
        return EXIT_OUT_OF_STEPS;
    }
    if (outcome < 0 && err->kind == ERROR_CANCELED) {
        console_forget_interrupt();
        console_note(&first->voice, "interrupted");
        return EXIT_INTERRUPTED;
    }
    return outcome;
}

/* At a terminal a failure ends only the turn, since the user may be able to mend it. */
static int converse(struct session *session, int status, struct error *err)
{
    const struct voice *voice = &session->first.voice;
    auto_buf struct buf line = BUF(TEXT_MAX);
    while (isatty(STDIN_FILENO) ? status >= 0 || err->kind != ERROR_NO_SPACE : status == 0) {
        if (status < 0)
            console_note(voice, "%s", err->message);
        int more = console_read_message(voice, &line, err);
        if (more <= 0)
            return more < 0 && err->kind == ERROR_CANCELED ? EXIT_INTERRUPTED : more;
        status = strspn(buf_str(&line), " \t") < line.len ? take_turn(session, line.data, err) : 0;
    }
    return status;
}

static void show_blueprint(const struct session *session)
{
    const struct voice *voice = &session->first.voice;
    if (!session->run.blueprint.latest)
        return;
    json_auto_t *readiness = readiness_of(&session->run.pipeline, session->run.blueprint.latest);
    const char *blocker =
        json_string_value(json_array_get(json_object_get(readiness, "blockers"), 0));
    console_note(voice, "the blueprint, in %s/" BLUEPRINT_FILE ", is %s%s",
                 session->conversation.path, blocker ? "blocked by " : "complete",
                 blocker ? blocker : "");
}

void session_leave_sandbox(struct session *session)
{
    struct error ignored;
    const struct voice voice = {.stop = -1};
    const char *id = call_text(session->conversation.settings, "sandbox");
    if (!*id)
        return;
    if (session->agency.has_used_sandbox) {
        console_note(
            &voice,
            "its files are in the sandbox %s: `hutch cp` copies them, and `hutch rm` removes it",
            id);
        return;
    }
    json_auto_t *killed =
        link_use(&session->agency.link, &voice, "sandbox_kill", json_object(), &ignored);
    if (killed)
        conversation_set(&session->conversation, json_pack("{ss}", "sandbox", ""), &ignored);
}

int session_run(struct session *session, const char *task, bool is_interactive, struct error *err)
{
    const struct voice *voice = &session->first.voice;
    bool has_work = task || agent_owes_answer(&session->first);
    int status = take_turn(session, task, err);
    if (is_interactive || !has_work)
        status = converse(session, status, err);

    show_blueprint(session);
    if (status != 0 && agent_owes_answer(&session->first))
        console_note(voice, "to go on: hutch agent --resume %s", session->conversation.id);
    return status;
}
