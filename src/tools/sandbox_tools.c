/* The tools for the sandbox as a whole. */
#include "base/text.h"
#include "sandbox/port.h"
#include "sandbox/profile.h"
#include "template/interpreter.h"
#include "tools/artifacts.h"
#include "tools/roster.h"
#include "tools/tool.h"

#define USUAL_LIFETIME_S 3600

static json_t *describe(const struct sandbox *box)
{
    const struct sandbox_info *info = sandbox_info(box);
    const struct sandbox_status status = sandbox_status(box);
    bool expires = json_is_true(roster_label(info, "timed")) && status.state == SANDBOX_RUNNING;
    return json_pack("{ss ss ss ss ss ss* ss*}", "sandboxId", info->id, "template",
                     json_string_value(roster_label(info, "template")), "state",
                     status.state == SANDBOX_RUNNING ? "running" : "paused", "workingDirectory",
                     workspace_directory(box), "createdAt", clock_format(info->started_ms).text,
                     "expiresAt", expires ? clock_format(status.deadline_ms).text : NULL,
                     "isolation",
                     profile_lacks_isolation(info->spec.profile)
                         ? "no isolation: commands run directly on the host"
                         : NULL);
}

static int create(struct call *call, struct error *err)
{
    int64_t most_s = tools_settings->max_lifetime_s;
    bool is_explicit = call->caller->selection.create == CREATE_EXPLICIT;
    int64_t lifetime_s =
        call_number(call, "lifetime_s", is_explicit ? MIN(USUAL_LIFETIME_S, most_s) : 0);
    if (lifetime_s > most_s || (lifetime_s == 0 && json_object_get(call->arguments, "lifetime_s")))
        return error_set(err, ERROR_INVALID, "\"lifetime_s\" must be from 1 to %jd",
                         (intmax_t)most_s);
    if (call_await_base(call, err) < 0 ||
        workspace_create(&call->visit, call_nonempty(call, "template"), lifetime_s, err) < 0)
        return -1;
    if (artifacts_exist(call->caller->selection.tenant, call->caller->selection.key) &&
        !call->caller->selection.folders)
        json_object_set_new(call->result, "note",
                            json_string("it is empty: load_artifact with the path / brings in the "
                                        "files that were kept from earlier sandboxes"));
    return call_answer(call, describe(call->visit.box), err);
}

/* An id is all that it takes to visit a sandbox's ports, so no other key's is shown. */
static int list(struct call *call, struct error *err)
{
    const struct sandbox *box = call->visit.box;
    return call_answer(call, json_pack("{s[o*]}", "sandboxes", box ? describe(box) : NULL), err);
}

static int kill_sandbox(struct call *call, struct error *err)
{
    const struct sandbox *box = call->visit.box;
    return workspace_kill(&call->visit, err) < 0
               ? -1
               : call_answer(call,
                             json_pack("{ss*}", "sandboxId", box ? sandbox_info(box)->id : NULL),
                             err);
}

json_t *tools_preview_url(const struct sandbox *box, int64_t port)
{
    return json_sprintf("%s://%jd-%s.%s", tools_settings->preview_scheme, (intmax_t)port,
                        sandbox_info(box)->id, tools_settings->preview_domain);
}

static int give_url(struct call *call, struct error *err)
{
    int64_t port = call_number(call, "port", 0);
    if (port < 1 || port > UINT16_MAX || port == INTERPRETER_PORT || port == ENVD_PORT)
        return error_set(err, ERROR_INVALID, "\"port\" must be from 1 to 65535, and not %d or %d",
                         ENVD_PORT, INTERPRETER_PORT);
    auto_operation struct operation op = call_operation(call);
    bool is_listening = port_connect(&op, (int)port, err) >= 0;
    if (!is_listening && err->kind != ERROR_NOT_FOUND)
        return -1;

    json_t *url = tools_preview_url(call->visit.box, port);
    return call_answer(
        call, json_pack("{so sI sb}", "url", url, "port", port, "listening", is_listening), err);
}

const struct tool sandbox_tools[] = {
    {"sandbox_url",
     "Get the address at which the user can open a server that runs in the sandbox. Start the "
     "server with "
     "sandbox_run and background. Anyone who has the address can open it.",
     {{"port", "integer", true, "The port that it listens on."}},
     give_url,
     NEEDS_SANDBOX,
     FOR_ALL,
     EFFECT_READS,
     TO_CONTROL},
    {"sandbox_create",
     "Make the sandbox, empty. There is one at a time. This is needed only when another tool says "
     "so, or to "
     "choose a template or a lifetime.",
     {{"template", "string", false,
       "base, the default; code-interpreter-v1, with data science packages; or one of the user's."},
      {"lifetime_s", "integer", false, "Its lifetime: the seconds after which it is deleted."}},
     create,
     NEEDS_NOTHING,
     FOR_OWNERS,
     EFFECT_ADDS,
     TO_SPAWN},
    {"sandbox_list",
     "Show the sandbox and its state, if there is one.",
     {{0}},
     list,
     NEEDS_NOTHING,
     FOR_ALL,
     EFFECT_READS,
     TO_READ},
    {"sandbox_kill",
     "Delete the sandbox, with its processes and all that was installed. Its artifacts are kept.",
     {{0}},
     kill_sandbox,
     NEEDS_NOTHING,
     FOR_OWNERS,
     EFFECT_DESTROYS,
     TO_CONTROL},
    {0},
};
