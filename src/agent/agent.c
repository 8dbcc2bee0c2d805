#include "agent/agent.h"

#include "agent/calls.h"
#include "agent/kit.h"
#include "agent/trim.h"
#include "agent/workers.h"
#include "base/text.h"
#include "http/json.h"

#define PROMPT_MAX (16 * MIB)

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

int agent_tell(struct agent *agent, const char *text, struct error *err)
{
    return agent_add(agent, json_pack("{ss so}", "role", "user", "content", json_text(text)), err);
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
    return is_from(last_of(agent->messages), "user") || is_from(last_of(agent->messages), "tool");
}

/* Some models' templates refuse two messages in a row from the user. */
static json_t *with_turns_joined(const json_t *messages)
{
    json_t *joined = json_array();
    for (size_t i = 0; i < json_array_size(messages); i++) {
        json_t *message = json_array_get(messages, i);
        if (is_from(message, "user") && is_from(last_of(joined), "user"))
            json_array_set_new(joined, json_array_size(joined) - 1,
                               json_pack("{ss ss++}", "role", "user", "content",
                                         member_text(last_of(joined), "content"), "\n\n",
                                         member_text(message, "content")));
        else
            json_array_append(joined, message);
    }
    return joined;
}

/* The budget is an estimate, and shrinks whenever the endpoint finds it too large. */
static json_t *ask(struct agent *agent, struct error *err)
{
    json_auto_t *tools = kits_offer(agent);
    size_t fixed = trim_size(tools);
    for (;;) {
        if (agent->budget <= fixed || !trim_to_fit(agent->messages, agent->budget - fixed)) {
            error_fill(
                err, ERROR_TOO_LARGE,
                "the prompt, the tools and the task do not fit in the model's context window: "
                "offer fewer --tools, or say with --context that it is larger");
            return NULL;
        }
        json_auto_t *messages = with_turns_joined(agent->messages);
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
