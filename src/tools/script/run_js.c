/* The tool run_js. */
#include "http/json.h"
#include "tools/output.h"
#include "tools/script/execute.h"

#define RESULT_CAP 30000
#define LOGS_CAP 10000
#define OUTPUT_CAP 10000

/* Returns the value if its text fits, and else the start of that text. */
static json_t *fit(struct call *call, json_t *value, size_t cap)
{
    auto_buf struct buf text = BUF(64 * MIB);
    if (json_is_string(value))
        buf_add(&text, json_string_value(value), json_string_length(value));
    else
        json_append(&text, json_incref(value));
    if (text.len <= cap)
        return json_incref(value);
    json_object_set_new(call->result, "truncated", json_true());
    return output_string(
        (struct span){text.data, output_boundary((struct span){text.data, text.len}, cap)});
}

/* The last lines say the most about a failure. */
static json_t *fit_logs(struct call *call, json_t *logs)
{
    json_t *last = json_array();
    size_t left = json_array_size(logs);
    for (size_t used = 0; left > 0 && used < LOGS_CAP; left--) {
        json_t *line = json_array_get(logs, left - 1);
        json_array_insert_new(last, 0, fit(call, line, LOGS_CAP));
        used += json_string_length(line);
    }
    if (left > 0)
        json_array_insert_new(last, 0, json_sprintf("[warn] %zu earlier lines are left out", left));
    return last;
}

static int run_js(struct call *call, struct error *err)
{
    auto_outcome struct outcome outcome = {0};
    const struct execution execution = {json_object_get(call->arguments, "code"),
                                        .timeout_ms = call_number(call, "timeout_ms", 0)};
    if (script_execute(call->caller, &execution, &outcome, err) < 0)
        return -1;

    /* One family of clients takes "success": false, at any depth, for the tool's own. */
    if (call->caller->root_did &&
        (json_is_object(outcome.result) || json_is_array(outcome.result))) {
        auto_buf struct buf text = BUF(64 * MIB);
        json_append(&text, outcome.result);
        outcome.result = json_stringn(buf_str(&text), text.len);
    }
    return call_answer(
        call,
        json_pack("{sb ss so* sO* so* so* so sO*}", "success", !outcome.kind, "status",
                  outcome.kind ? "error" : "completed", "result",
                  outcome.result ? fit(call, outcome.result, RESULT_CAP) : NULL, "error",
                  outcome.message, "emitted",
                  outcome.output ? json_integer((json_int_t)json_array_size(outcome.output)) : NULL,
                  "output", outcome.output ? fit(call, outcome.output, OUTPUT_CAP) : NULL, "logs",
                  fit_logs(call, outcome.logs), "warnings", outcome.warnings),
        err);
}

const struct tool script_tools[] = {
    {"run_js",
     "Run JavaScript that calls tools: one script in place of many calls, with only what it "
     "returns coming back. The code is the body of an async function, so use await and return. "
     "`await tools.sandbox_run({ code: \"ls\" })` gives {ok: true, data} or {ok: false, error: "
     "{code, message}}, and calls under Promise.all run at once. `tools.search({ query })` finds "
     "more tools, `tools.describe.tool({ path })` gives their types, and each is called by its "
     "path. There is console.log, but no TypeScript, import, fetch, timer or file. To run a "
     "program, use sandbox_run.",
     {{"code", "string", true, "The JavaScript."},
      {"timeout_ms", "integer", false,
       "Stop it once it has computed for this long with no tool call under way."}},
     run_js,
     NEEDS_NOTHING,
     FOR_MODELS,
     EFFECT_DESTROYS,
     TO_WORK},
    {0},
};
