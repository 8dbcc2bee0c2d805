/* Running JavaScript: scripts, bundles, and the answers to the calls that they send back. */
#include "api/services.h"
#include "api/v1/scripted.h"
#include "base/text.h"
#include "tools/script/bundle.h"
#include "tools/script/execute.h"

#define PATIENCE_MAX_MS 600000
#define ANSWER_MAX (16 * MIB)

static int execute(struct request *req, struct error *err)
{
    static const char *const known[] = {"code", "timeout_ms", "tools", "call_timeout_ms", NULL};
    auto_scripted struct scripted run = {0};
    struct execution execution = {0};
    json_t *tools = NULL;
    if (scripted_begin(req, known, &run, err) < 0 ||
        !(execution.code = scripted_source(req, "code", err)) ||
        member_int(req->body, "timeout_ms", 1, INT32_MAX, &execution.timeout_ms, err) < 0 ||
        member_int(req->body, "call_timeout_ms", 1, PATIENCE_MAX_MS, &execution.patience_ms, err) <
            0 ||
        member_array(req->body, "tools", &tools, err) < 0)
        return -1;
    if (tools) {
        declared_read_tools(&run.caller, tools, &run.declared);
        execution.declared = run.declared.kept;
        scripted_stream(req, &run);
    }

    const struct outcome *outcome = &run.outcome;
    if (script_execute(&run.caller, &execution, &run.outcome, err) < 0)
        return -1;
    return scripted_reply(req, 200,
                          json_pack("{sO? sO sO* sO* sO*}", "result", outcome->result, "logs",
                                    outcome->logs, "output", outcome->output, "error",
                                    outcome->message, "warnings", outcome->warnings),
                          err);
}

static int collect(struct request *req, struct error *err)
{
    auto_scripted struct scripted run = {0};
    json_t *source;
    if (scripted_begin(req, (const char *[]){"bundle", NULL}, &run, err) < 0 ||
        !(source = scripted_source(req, "bundle", err)) ||
        bundle_collect(&run.caller, source, false, &run.outcome, err) < 0)
        return -1;
    return run.outcome.kind ? scripted_reply_failure(req, &run.outcome, err)
                            : reply_json(req, 200, TAKE(run.outcome.result));
}

static int check_artifact(const json_t *body, struct error *err)
{
    const char *artifact = "default", *kind = "tool";
    if (member_str(body, "artifact", &artifact, err) < 0 ||
        member_str(body, "kind", &kind, err) < 0)
        return -1;
    if (!text_equal(kind, "tool"))
        return error_set(err, ERROR_INVALID,
                         "\"kind\" must be tool: running a workflow is not supported");
    return text_equal(artifact, "default")
               ? 0
               : error_set(err, ERROR_INVALID, "a bundle's one artifact is called \"default\"");
}

static int invoke(struct request *req, struct error *err)
{
    static const char *const known[] = {"bundle",      "artifact",        "kind", "input", "roots",
                                        "connections", "call_timeout_ms", NULL};
    auto_scripted struct scripted run = {0};
    struct invocation invocation = {0};
    json_t *roots = NULL;
    if (scripted_begin(req, known, &run, err) < 0 ||
        !(invocation.source = scripted_source(req, "bundle", err)) ||
        check_artifact(req->body, err) < 0 || member_object(req->body, "roots", &roots, err) < 0 ||
        member_int(req->body, "call_timeout_ms", 1, PATIENCE_MAX_MS, &invocation.patience_ms, err) <
            0 ||
        member_object(req->body, "connections", &invocation.bindings, err) < 0 ||
        bundle_check_bindings(req->tenant, invocation.bindings, err) < 0)
        return -1;
    invocation.input = json_object_get(req->body, "input");
    if (roots) {
        declared_read_roots(roots, &run.declared);
        invocation.declared = run.declared.kept;
        scripted_stream(req, &run);
    }

    if (bundle_invoke(&run.caller, &invocation, &run.outcome, err) < 0)
        return -1;
    if (run.outcome.kind)
        return scripted_reply_failure(req, &run.outcome, err);
    return scripted_reply(
        req, 200, json_pack("{sO sO}", "output", run.outcome.result, "logs", run.outcome.logs),
        err);
}

/* The answer goes to another thread, so it shares nothing with the request. */
static int answer(struct request *req, struct error *err)
{
    if (request_read_json(req, ANSWER_MAX, err) < 0 ||
        member_check_known(req->body, (const char *[]){"result", "error", NULL}, err) < 0)
        return -1;
    const json_t *result = json_object_get(req->body, "result"),
                 *failure = json_object_get(req->body, "error");
    const char *code = member_text(failure, "code"),
               *message = json_is_string(failure) ? json_string_value(failure)
                                                  : member_text(failure, "message");
    bool has_failed = failure && !json_is_null(failure);
    if (has_failed ? !*message || (result && !json_is_null(result)) : !result)
        return error_set(
            err, ERROR_INVALID,
            "give either \"result\", or \"error\" as a sentence or as {code, message}");

    json_t *given = has_failed ? dispatch_failure(*code ? code : "tool_error", "%s", message)
                               : dispatch_success(json_deep_copy(result));
    return declared_answer(&req->key, request_param(req, "id"), given, err) < 0
               ? -1
               : reply_empty(req, 204);
}

static const struct route routes[] = {
    {"POST", "/v1/js/execute", NEEDS_KEY_AND_TIME, TO_WORK, execute},
    {"POST", "/v1/js/collect", NEEDS_KEY_AND_TIME, TO_WORK, collect},
    {"POST", "/v1/js/invoke", NEEDS_KEY_AND_TIME, TO_WORK, invoke},
    {"POST", "/v1/calls/{id}", NEEDS_KEY, TO_WORK, answer},
    {0},
};

const struct service v1_js_service = {routes, scripted_refuse};
