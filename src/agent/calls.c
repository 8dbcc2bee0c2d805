#include "agent/calls.h"

#include "agent/kit.h"
#include "base/text.h"
#include "client/chore.h"
#include "http/json.h"

#define AT_ONCE 16
#define RESULT_MAX (64 * MIB)

struct call {
    struct agent *agent;
    const char *id, *name;
    json_t *arguments;
    const struct kit *kit;
    json_t *result; /* a string, once it has ended */
    struct chore chore;
};

/* Takes the value. */
static json_t *as_string(json_t *value)
{
    if (json_is_string(value))
        return value;
    auto_buf struct buf text = BUF(RESULT_MAX);
    json_append(&text, value);
    return json_string(buf_str(&text));
}

static void finish(struct call *call, json_t *result)
{
    call->result = as_string(result);
    console_show_result(&call->agent->voice, call->name,
                        call->result ? json_string_value(call->result) : "");
}

/* Arguments that are not JSON leave the conversation, as many servers would choke on them there. */
static int read_arguments(struct call *call, json_t *function, struct error *err)
{
    const char *text = member_text(function, "arguments");
    bool is_blank = !text[strspn(text, " \t\r\n")];
    json_auto_t *parsed = is_blank ? json_object() : json_read_any(text, strlen(text), err);
    if (json_is_object(parsed))
        call->arguments = TAKE(parsed);
    else if (parsed)
        error_fill(err, ERROR_INVALID, "they are JSON of another kind");
    if (!call->arguments)
        error_prefix(
            err, "the call was not made, since its arguments, %.200s, are not a JSON object", text);
    if (!call->arguments || is_blank)
        json_object_set_new(function, "arguments", json_string("{}"));
    return call->arguments ? 0 : -1;
}

static int make(struct chore *chore, struct error *err)
{
    struct call *call = chore->context;
    json_t *result = call->kit->call(call->agent, call->name, call->arguments, err);
    finish(call,
           result ? result
                  : kit_failure(err->kind == ERROR_CANCELED
                                    ? "the call was interrupted, and may have done part of its work"
                                    : err->message));
    return 0;
}

static void finish_earlier(struct call *calls, const struct call *call)
{
    for (struct call *earlier = calls; earlier < call; earlier++)
        chore_join(&earlier->chore, &(struct error){0});
}

static int start(struct call *calls, struct call *call, struct error *err)
{
    const struct agent *agent = call->agent;
    json_auto_t *tool = kits_find(agent, call->name, &call->kit, err);
    if (!tool)
        return -1;
    enum pace pace = call->kit->pace_of ? call->kit->pace_of(call->name) : PACE_AT_ONCE;
    if (pace == PACE_IN_TURN)
        finish_earlier(calls, call);
    if (voice_sleep(&agent->voice, 0, err) < 0)
        return -1;

    bool only_reads =
        json_is_true(json_object_get(json_object_get(tool, "annotations"), "readOnlyHint"));
    if (!agent->agency->asks_approval || only_reads)
        console_show_call(&agent->voice, tool, call->arguments);
    else if (console_approve(&agent->voice, tool, call->arguments, err) < 0)
        return -1;
    return pace == PACE_SIDE_BY_SIDE ? chore_start(&call->chore, err) : make(&call->chore, err);
}

/* Takes the result. */
static int add_result(struct agent *agent, const char *id, json_t *result, struct error *err)
{
    return agent_add(
        agent, json_pack("{ss ss so}", "role", "tool", "tool_call_id", id, "content", result), err);
}

static int run_all(struct call *calls, size_t count, struct error *err)
{
    for (struct call *next = calls, *oldest = calls; oldest < calls + count;) {
        struct error reason;
        bool has_room = next < calls + count && next - oldest < AT_ONCE;
        if (oldest < next && (!oldest->chore.running || !has_room)) {
            chore_join(&oldest->chore, err);
            if (add_result(oldest->agent, oldest->id, TAKE(oldest->result), err) < 0)
                return -1;
            oldest++;
            continue;
        }
        if (!next->result && start(calls, next, &reason) < 0)
            finish(next, kit_failure(reason.kind == ERROR_CANCELED
                                         ? "the call was not made, since the user interrupted"
                                         : reason.message));
        next++;
    }
    return 0;
}

int calls_run(struct agent *agent, json_t *reply, struct error *err)
{
    const json_t *list = json_object_get(reply, "tool_calls");
    size_t count = json_array_size(list);
    auto_free struct call *calls = calloc(count, sizeof *calls);
    if (!calls)
        return error_no_memory(err);
    for (size_t i = 0; i < count; i++) {
        struct error reason;
        json_t *function = json_object_get(json_array_get(list, i), "function");
        calls[i] = (struct call){agent, member_text(json_array_get(list, i), "id"),
                                 member_text(function, "name"), .chore = CHORE(make, &calls[i])};
        if (read_arguments(&calls[i], function, &reason) < 0)
            finish(&calls[i], kit_failure(reason.message));
    }

    int result = agent_add(agent, json_incref(reply), err) < 0 ? -1 : run_all(calls, count, err);
    finish_earlier(calls, calls + count);
    for (size_t i = 0; i < count; i++) {
        json_decref(calls[i].arguments);
        json_decref(calls[i].result);
    }
    return result < 0 ? -1 : voice_sleep(&agent->voice, 0, err);
}

/* Results are saved in the order of their calls. */
int calls_recall(struct agent *agent, struct error *err)
{
    size_t at = json_array_size(agent->messages) - 1, answered = 0;
    for (; text_equal(member_text(json_array_get(agent->messages, at), "role"), "tool"); at--)
        answered++;
    const json_t *list = json_object_get(json_array_get(agent->messages, at), "tool_calls");
    for (size_t i = answered; i < json_array_size(list); i++)
        if (add_result(agent, member_text(json_array_get(list, i), "id"),
                       as_string(kit_failure("you were cut off during this call, so its outcome is "
                                             "unknown: look before you make it again")),
                       err) < 0)
            return -1;
    return 0;
}
