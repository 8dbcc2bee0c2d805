#include "tools/script/execute.h"

#include "base/text.h"
#include "http/json.h"
#include "tools/script/catalog.h"
#include "tools/script/discover.h"

#define LEAST_TIMEOUT_MS 100

static json_t *call_tool(const struct caller *caller, const char *path, json_t *args,
                         const void *context, struct error *err)
{
    const struct execution *execution = context;
    discovery *builtin = discover_find(path);
    if (builtin)
        return builtin(caller, execution->declared, args, err);

    struct target target;
    if (!catalog_find(caller, execution->declared, path, &target))
        return discover_refusal(caller, execution->declared, path);
    target.patience_ms = execution->patience_ms;

    json_auto_t *answer = dispatch(caller, &target, args, err);
    const json_t *failure = json_object_get(answer, "error");
    if (target.source == FROM_CALLER || !text_equal(member_text(failure, "code"), "internal"))
        return TAKE(answer);
    error_fill(err, ERROR_INTERNAL, "%s: %s", target.tool, member_text(failure, "message"));
    return NULL;
}

int script_execute(const struct caller *caller, const struct execution *execution,
                   struct outcome *outcome, struct error *err)
{
    int64_t timeout_ms =
        execution->timeout_ms ? execution->timeout_ms : tools_settings->js.timeout_s * 1000;
    json_auto_t *request = json_pack("{sO}", "source", execution->code);
    const struct script script = {caller,    "execute", request, MAX(timeout_ms, LEAST_TIMEOUT_MS),
                                  call_tool, execution};
    return script_run(&script, outcome, err);
}
