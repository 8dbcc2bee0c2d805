#include "tools/tools.h"

#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "http/json.h"
#include "sandbox/permit.h"
#include "sandbox/profile.h"
#include "store/actions.h"
#include "store/artifacts.h"
#include "store/values.h"
#include "tools/idle.h"
#include "tools/mask.h"
#include "tools/parameters.h"
#include "tools/script/script.h"
#include "tools/skill_registry.h"

#define COLLECT_EVERY_S 600

const struct tools_settings *tools_settings;

static const struct tool *const families[] = {run_tools,      read_tools,    write_tools,
                                              fetch_tools,    sandbox_tools, process_tools,
                                              artifact_tools, skill_tools,   script_tools};

static const char *const codes[ERROR_KIND_COUNT] = {
    [ERROR_INVALID] = "invalid",     [ERROR_FORBIDDEN] = "refused",
    [ERROR_NOT_FOUND] = "not_found", [ERROR_EXISTS] = "conflict",
    [ERROR_TOO_LARGE] = "too_large", [ERROR_LIMIT] = "limit",
    [ERROR_NO_SPACE] = "no_space",   [ERROR_UNAVAILABLE] = "unavailable",
    [ERROR_TIMEOUT] = "timeout",     [ERROR_NOT_RUNNING] = "interrupted",
};

int tools_prepare(const struct tools_settings *settings, struct error *err)
{
    tools_settings = settings;
    bool use_s3 = settings->s3.endpoint[0] || settings->s3.bucket[0];
    sandboxes_before_expiry(idle_before_expiry);
    return (use_s3 && s3_prepare(&settings->s3, err) < 0) || skill_registry_prepare(err) < 0
               ? -1
               : blobs_prepare(settings->quota_mb, use_s3, err);
}

static void *collect(void *unused)
{
    for (;; clock_sleep_ms(1000 * (int)MIN(COLLECT_EVERY_S, tools_settings->kept_s))) {
        struct error err;
        if (store_prune_values(&err) < 0 ||
            store_prune_artifacts(clock_now_ms() - tools_settings->kept_s * 1000, &err) < 0 ||
            blobs_collect(0, MIN(BLOB_GRACE_MS, tools_settings->kept_s * 1000), &err) < 0)
            log_warning("removing old artifacts: %s", err.message);
    }
    return NULL;
}

int tools_start(struct error *err)
{
    return store_abandon_actions(err) < 0 || scripts_start(err) < 0 || idle_start(err) < 0
               ? -1
               : thread_start(collect, NULL, err);
}

int tools_erase_tenant(int64_t tenant, struct error *err)
{
    return blobs_collect(tenant, 0, err);
}

/* Those who come with a UCAN all get one list, since their client keeps it from user to user. */
static bool may_call(const struct caller *caller, const struct tool *tool)
{
    if (tool->audience == FOR_MODELS)
        return !caller->is_script;
    return tool->audience == FOR_ALL || (tool->audience == FOR_UCAN) == (caller->root_did != NULL);
}

json_t *tools_describe(const struct caller *caller)
{
    /* Not every client shows a model the server's instructions. */
    const char *caution = profile_lacks_isolation(caller->selection.profile)
                              ? " This sandbox has no isolation: commands run directly on the "
                                "user's machine, with the programs that it has."
                              : "";
    json_t *list = json_array();
    for (size_t i = 0; i < COUNT(families); i++) {
        for (const struct tool *tool = families[i]; tool->name; tool++) {
            if (!may_call(caller, tool) || !key_holds(caller->selection.principal, tool->right) ||
                (tool->audience == FOR_OWNERS && caller->selection.create == CREATE_NEVER))
                continue;
            json_array_append_new(
                list, json_pack("{ss ss+ so s{sb sb}}", "name", tool->name, "description",
                                tool->description, tool == run_tools ? caution : "", "inputSchema",
                                parameters_describe(tool), "annotations", "readOnlyHint",
                                tool->effect == EFFECT_READS, "destructiveHint",
                                tool->effect == EFFECT_DESTROYS));
        }
    }
    return list;
}

static const struct tool *find(const struct caller *caller, const char *name)
{
    for (size_t i = 0; i < COUNT(families); i++)
        for (const struct tool *tool = families[i]; tool->name; tool++)
            if (text_equal(tool->name, name) && may_call(caller, tool))
                return tool;
    return NULL;
}

bool tools_have(const struct caller *caller, const char *name)
{
    return find(caller, name) != NULL;
}

const char *tools_code(const struct error *err)
{
    return codes[err->kind] ? codes[err->kind] : "internal";
}

/* What a tool has changed is stored even if it has failed. */
static int run(const struct tool *tool, struct call *call, struct error *err)
{
    struct visit *visit = &call->visit;
    const struct key *principal = call->caller->selection.principal;
    if (key_require(principal, tool->right, err) < 0 ||
        (tool->need == NEEDS_SANDBOX && call_await_base(call, err) < 0) ||
        workspace_enter(&call->caller->selection, tool->need, call->caller->socket, visit, err) <
            0 ||
        (tool->right == TO_CONTROL && visit->box && permit_control(principal, visit->box, err) < 0))
        return -1;
    if (!(call->masked = mask_gather(call)))
        return error_no_memory(err);

    int result = tool->run(call, err);
    if (tool->need == NEEDS_SANDBOX && (result == 0 || err->kind != ERROR_CANCELED))
        workspace_sync(visit);
    if (result < 0 && err->kind == ERROR_NOT_RUNNING)
        error_fill(err, ERROR_NOT_RUNNING,
                   "the sandbox was paused, was killed or expired during the call: make another "
                   "call to learn which");
    return result;
}

json_t *tools_call(const struct caller *caller, const char *name, json_t *arguments,
                   struct error *err)
{
    const struct tool *tool = find(caller, name);
    if (!tool) {
        error_fill(err, ERROR_NOT_FOUND, "there is no tool \"%.100s\"", name);
        return NULL;
    }
    json_auto_t *checked = parameters_check(tool, arguments, err);
    json_auto_t *result = json_pack("{sb}", "success", true);
    struct call call = {caller, checked, result, .masked = NULL};
    bool failed = !checked || run(tool, &call, err) < 0;
    workspace_leave(&call.visit);

    json_auto_t *masked = call.masked;
    if (failed && err->kind == ERROR_CANCELED)
        return NULL;

    if (failed)
        json_object_update_new(
            result, json_pack("{sb so ss}", "success", false, "error", json_text(err->message),
                              "code", call.visit.code ? call.visit.code : tools_code(err)));
    if (call.visit.warning[0])
        json_object_set_new(result, "warning", json_text(call.visit.warning));
    if (!result || mask_result(masked, result) < 0) {
        (void)error_no_memory(err);
        return NULL;
    }
    return TAKE(result);
}
