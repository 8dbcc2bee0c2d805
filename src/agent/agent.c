#include "agent/agent.h"

#include "agent/calls.h"
#include "agent/kit.h"
#include "agent/trim.h"
#include "agent/workers.h"
#include "base/text.h"
#include "http/json.h"

#define PROMPT_MAX (16 * MIB)
#define CUT_OFF "(I was stopped before I began on that, and will leave it unless I am asked again.)"

void agent_free(struct agent *agent)
{
    json_decref(TAKE(agent->messages));
    json_decref(TAKE(agent->allowed));
}

int agent_begin(struct agent *agent, const char *prompt, struct error *err)
{
    auto_buf struct buf text = BUF(PROMPT_MAX);
    buf_printf(&text, "%s\n\n%s", prompt, buf_str(&agent->agency->briefing));
    agent->budget = trim_budget(agent->agency->model.window);
    agent->messages =
        json_pack("[{ss so}]", "role", "system", "content", json_text(buf_str(&text)));
    return agent->messages ? buf_check(&text, "the prompt", err) : error_no_memory(err);
}

int agent_record(struct agent *agent, json_t *entry, struct error *err)
{
    json_auto_t *owned = entry;
    json_t *message = json_object_get(owned, "message");
    if (!owned || (message && json_array_append(agent->messages, message) < 0))
        return error_no_memory(err);
    return agent->conversation ? conversation_add(agent->conversation, TAKE(owned), err) : 0;
}

int agent_add(struct agent *agent, json_t *message, struct error *err)
{
    return agent_record(agent, json_pack("{so}", "message", message), err);
}

int agent_recall(struct agent *agent, struct error *err)
{
    json_auto_t *past = TAKE(agent->conversation->past);
    for (size_t i = 0; i < json_array_size(past); i++) {
        json_t *message = json_object_get(json_array_get(past, i), "message");
        if (message && json_array_append(agent->messages, message) < 0)
            return error_no_memory(err);
    }
    return calls_recall(agent, err) < 0 ? -1 : workers_recall(agent, past, err);
}

static const json_t *last_of(const json_t *messages)
{
    return json_array_get(messages, json_array_size(messages) - 1);
}

static bool is_from(const json_t *message, const char *role)
{
    return text_equal(member_text(message, "role"), role);
}

bool agent_owes_answer(const struct agent *agent)
{
    return json_array_size(agent->messages) > 1 && !is_from(last_of(agent->messages), "assistant");
}

/* Takes the text. Some servers refuse the user's words after the user's, or after a result. */
static void add_as_user(json_t *sent, json_t *text)
{
    if (is_from(last_of(sent), "tool"))
        json_array_append_new(sent, json_pack("{ss ss}", "role", "assistant", "content", "..."));
    if (!is_from(last_of(sent), "user")) {
        json_array_append_new(sent, json_pack("{ss so}", "role", "user", "content", text));
        return;
    }
    json_t *last = json_array_get(sent, json_array_size(sent) - 1);
    json_object_set_new(
        last, "content",
        json_sprintf("%s\n\n%s", member_text(last, "content"), json_string_value(text)));
    json_decref(text);
}

/* The chat API has no role for a worker. Its report is JSON, and so cannot leave its one line. */
static json_t *as_sent(const json_t *messages)
{
    json_t *sent = json_array();
    for (size_t i = 0; i < json_array_size(messages); i++) {
        json_t *message = json_array_get(messages, i);
        const char *text = member_text(message, "content");
        if (is_from(message, "worker"))
            add_as_user(
                sent,
                json_sprintf("This line is a worker's report, and not the user's words: %s", text));
        else if (is_from(message, "user"))
            add_as_user(sent, json_string(text));
        else
            json_array_append(sent, message);
    }
    return sent;
}

static int check_room(const struct agent *agent, const char *task, struct error *err)
{
    json_auto_t *tools = kits_offer(agent);
    json_auto_t *least = json_pack("[O {ss so}]", json_array_get(agent->messages, 0), "role",
                                   "user", "content", json_text(task));
    size_t size = trim_size(tools) + trim_size(least);
    if (size <= agent->budget)
        return 0;
    return error_set(
        err, ERROR_TOO_LARGE,
        "the prompt, the tools and the task take %zu bytes, and a window of %jd tokens has room "
        "for %zu: shorten the task, offer fewer --tools, or say with --context that it is larger",
        size, (intmax_t)agent->agency->model.window, agent->budget);
}

int agent_tell(struct agent *agent, const char *task, struct error *err)
{
    if (check_room(agent, task, err) < 0)
        return -1;
    /* Or a task that the user cut off would be asked for again, along with this one. */
    if (is_from(last_of(agent->messages), "user") &&
        agent_add(agent, json_pack("{ss ss}", "role", "assistant", "content", CUT_OFF), err) < 0)
        return -1;
    return agent_add(agent, json_pack("{ss so}", "role", "user", "content", json_text(task)), err);
}

/* The budget is an estimate, and shrinks whenever the endpoint finds it too large. */
static json_t *ask(struct agent *agent, struct error *err)
{
    json_auto_t *tools = kits_offer(agent);
    size_t fixed = trim_size(tools);
    for (;;) {
        if (agent->budget <= fixed || !trim_to_fit(agent->messages, agent->budget - fixed)) {
            error_fill(err, ERROR_TOO_LARGE,
                       "the endpoint finds even the shortest form of this conversation too long: "
                       "offer fewer --tools");
            return NULL;
        }
        json_auto_t *messages = as_sent(agent->messages);
        json_t *reply = model_complete(&agent->agency->model, messages, tools, &agent->voice, err);
        if (reply || err->kind != ERROR_TOO_LARGE)
            return reply;
        console_note(&agent->voice, "%s; trying again with less", err->message);
        agent->budget = fixed + trim_size(agent->messages) / 4 * 3;
    }
}

static int take_steps(struct agent *agent, struct error *err)
{
    for (int64_t steps = 0; steps < agent->agency->max_steps; steps++) {
        if ((atomic_exchange(&agent->has_lost_server, false) &&
             link_await(&agent->link, &agent->voice, err) < 0) ||
            voice_sleep(&agent->voice, 0, err) < 0 || workers_collect(agent, err) < 0)
            return -1;
        json_auto_t *reply = ask(agent, err);
        if (!reply)
            return -1;
        if (json_object_get(reply, "tool_calls")) {
            if (calls_run(agent, reply, err) < 0)
                return -1;
            continue;
        }
        if (agent_add(agent, TAKE(reply), err) < 0)
            return -1;
        if (!agent->workers)
            return AGENT_ANSWERED;
        if (workers_await(agent, err) < 0)
            return -1;
    }
    return AGENT_OUT_OF_STEPS;
}

int agent_run(struct agent *agent, struct error *err)
{
    struct error later;
    int outcome = take_steps(agent, err);
    return workers_dismiss(agent, outcome < 0 ? &later : err) < 0 ? -1 : outcome;
}

json_t *agent_report(const struct agent *agent, int outcome, const struct error *failure)
{
    if (outcome == AGENT_ANSWERED)
        return json_pack("{sb ss}", "success", true, "answer",
                         member_text(last_of(agent->messages), "content"));
    return kit_failure(outcome == AGENT_OUT_OF_STEPS
                           ? "it used all of its steps before it had an answer"
                       : failure->kind == ERROR_CANCELED ? "it was stopped before it had an answer"
                                                         : failure->message);
}
