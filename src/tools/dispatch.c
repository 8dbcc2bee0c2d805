#include "tools/dispatch.h"

#include "base/log.h"
#include "base/meter.h"
#include "base/random.h"
#include "base/text.h"
#include "http/json.h"
#include "store/actions.h"
#include "store/apps.h"
#include "tools/script/apps.h"
#include "tools/script/declared.h"
#include "tools/upstream/upstream.h"

#include "store/tenants.h"
#include <stdarg.h>

#define LISTING_MS 20000

json_t *dispatch_success(json_t *data)
{
    return json_pack("{sb so}", "ok", true, "data", data);
}

json_t *dispatch_failure(const char *code, const char *format, ...)
{
    char message[4 * KIB];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    return json_pack("{sb s{ss so}}", "ok", false, "error", "code", code, "message",
                     json_text(message));
}

struct wait dispatch_listing_wait(const struct caller *caller)
{
    return (struct wait){clock_steady_ms() + LISTING_MS, caller->socket};
}

/* Only a server that could have a tool of that name is asked for its list. */
static bool find_upstream(const struct caller *caller, const char *name, struct target *target)
{
    json_auto_t *servers = upstream_servers(caller->selection.tenant);
    for (size_t i = 0; i < json_array_size(servers); i++) {
        const char *server = member_text(json_array_get(servers, i), "name");
        json_auto_t *tools =
            upstream_could_have(server, name)
                ? upstream_names(caller->selection.tenant, server, dispatch_listing_wait(caller))
                : NULL;
        for (size_t j = 0; j < json_array_size(tools); j++) {
            const json_t *tool = json_array_get(tools, j);
            if (text_equal(member_text(tool, "name"), name))
                return text_format(target->server, sizeof target->server, "%s", server) &&
                       text_format(target->tool, sizeof target->tool, "%s",
                                   member_text(tool, "tool"));
        }
    }
    return false;
}

bool target_find(const struct caller *caller, const char *name, struct target *target)
{
    const char *app = text_after(name, APP_PREFIX);
    *target = (struct target){.source = app                         ? FROM_APP
                                        : text_after(name, "mcp__") ? FROM_UPSTREAM
                                                                    : FROM_HUTCH};
    if (target->source == FROM_UPSTREAM) /* looking may start a server */
        return key_holds(caller->selection.principal, TO_CALL_OTHERS) &&
               find_upstream(caller, name, target);
    return text_format(target->tool, sizeof target->tool, "%s", app ? app : name) &&
           (app ? store_has_app(caller->selection.tenant, app) : tools_have(caller, name));
}

bool dispatch_offers(const struct caller *caller, const char *name)
{
    const char *names = caller->selection.tools;
    for (const char *at = names; at && *at; at += strcspn(at, ","), at += *at == ',')
        if (strcspn(at, ",") == strlen(name) && text_after(at, name))
            return true;
    return !names;
}

static void name_action(const struct target *target, char *name, size_t size)
{
    if (target->source == FROM_UPSTREAM)
        text_format(name, size, "mcp__%s__%s", target->server, target->tool);
    else
        text_format(name, size, "%s%s", target->source == FROM_APP ? APP_PREFIX : "", target->tool);
}

/* An upstream tool's name in MCP need not be the one that its server gave it. */
static bool is_offered(const struct caller *caller, const struct target *target)
{
    if (!caller->selection.tools || target->source == FROM_CALLER)
        return true;
    if (target->source != FROM_UPSTREAM) {
        char name[sizeof APP_PREFIX + sizeof target->tool];
        name_action(target, name, sizeof name);
        return dispatch_offers(caller, name);
    }
    json_auto_t *tools =
        upstream_names(caller->selection.tenant, target->server, dispatch_listing_wait(caller));
    for (size_t i = 0; i < json_array_size(tools); i++)
        if (text_equal(member_text(json_array_get(tools, i), "tool"), target->tool))
            return dispatch_offers(caller, member_text(json_array_get(tools, i), "name"));
    return false;
}

static json_t *with_details(json_t *failure, json_t *details)
{
    json_object_set(json_object_get(failure, "error"), "details", details);
    return failure;
}

/* A command that merely exits with an error has no code, and is data. */
static json_t *call_own(const struct caller *caller, const struct target *target, json_t *arguments,
                        struct error *err)
{
    json_auto_t *result = tools_call(caller, target->tool, arguments, err);
    const char *code = member_text(result, "code");
    if (!result || !*code)
        return result ? dispatch_success(TAKE(result)) : NULL;
    return with_details(
        dispatch_failure(text_equal(code, "invalid") ? "invalid_tool_arguments" : code, "%s",
                         member_text(result, "error")),
        result);
}

static json_t *call_upstream(const struct caller *caller, const struct target *target,
                             json_t *arguments, bool *is_unknown, struct error *err)
{
    struct upstream_call call = {caller->selection.tenant,
                                 target->server,
                                 target->tool,
                                 arguments,
                                 caller->socket,
                                 .allowance = {caller->reserve, caller->context}};
    json_auto_t *result = upstream_call(&call, err);
    *is_unknown = !result && call.is_outcome_unknown;
    if (!result)
        return err->kind == ERROR_CANCELED ? NULL : dispatch_failure(call.code, "%s", err->message);
    if (!json_is_true(json_object_get(result, "isError")))
        return dispatch_success(TAKE(result));

    const char *said = member_text(json_array_get(json_object_get(result, "content"), 0), "text");
    return with_details(dispatch_failure("tool_error", "%s", *said ? said : "the tool failed"),
                        result);
}

static json_t *make_call(const struct caller *caller, const struct target *target,
                         json_t *arguments, bool *is_unknown, struct error *err)
{
    /* A script can outlast its tenant's being blocked. */
    if (caller->is_script && store_check_tenant(caller->selection.tenant, err) < 0)
        return dispatch_failure(tools_code(err), "%s", err->message);
    if (target->source != FROM_HUTCH &&
        key_require(caller->selection.principal, TO_CALL_OTHERS, err) < 0)
        return dispatch_failure(tools_code(err), "%s", err->message);
    if (!is_offered(caller, target))
        return dispatch_failure("refused", "%s is not among the tools that you were given",
                                target->tool);
    if (target->source == FROM_CALLER)
        return declared_call(caller, target, arguments, is_unknown, err);

    arguments = json_is_null(arguments) ? NULL : arguments;
    if (arguments && !json_is_object(arguments))
        return dispatch_failure("invalid_tool_arguments", "%s takes one object of arguments",
                                target->tool);
    if (target->source == FROM_UPSTREAM)
        return call_upstream(caller, target, arguments, is_unknown, err);
    return (target->source == FROM_APP ? app_call : call_own)(caller, target, arguments, err);
}

static const char *judge(const json_t *answer, bool is_unknown)
{
    if (!answer || is_unknown)
        return answer ? "unknown" : "cancelled";
    bool has_failed = json_is_false(json_object_get(answer, "ok")) ||
                      json_is_false(json_object_get(json_object_get(answer, "data"), "success"));
    return has_failed ? "failed" : "ok";
}

METER(calls, "hutch_tool_calls_total", "Tool calls that have ended.", "outcome");

/* A log that cannot be written holds up no call. */
json_t *dispatch(const struct caller *caller, const struct target *target, json_t *arguments,
                 struct error *err)
{
    char uuid[37], id[ACTION_ID_SIZE], name[ACTION_TOOL_SIZE];
    random_uuid(uuid);
    if (target->source == FROM_CALLER)
        text_format(id, sizeof id, "tc-%s:%s", caller->id, uuid);
    else
        text_format(id, sizeof id, "%s", uuid);
    name_action(target, name, sizeof name);

    struct error unlogged;
    struct action action = {.tenant = caller->selection.tenant,
                            .id = id,
                            .parent = caller->id,
                            .tool = name,
                            .at_ms = clock_now_ms()};
    if (store_begin_action(&action, &unlogged) < 0)
        log_warning("logging an action: %s", unlogged.message);

    bool is_unknown = false;
    int64_t began_ms = clock_steady_ms();
    struct caller within = *caller;
    within.id = id;
    json_t *answer = make_call(&within, target, arguments, &is_unknown, err);
    if (is_unknown)
        json_object_set_new(json_object_get(answer, "error"), "outcome", json_string("unknown"));

    action.outcome = judge(answer, is_unknown);
    meter_count(&calls, action.outcome);
    action.duration_ms = clock_steady_ms() - began_ms;
    (void)store_end_action(&action, &unlogged);
    return answer;
}
