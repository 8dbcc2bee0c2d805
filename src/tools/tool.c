#include "tools/tool.h"

#include "template/builtin.h"

#define STEP_TIMEOUT_MS 60000
#define BASE_PATIENCE_S 1800
#define LOOKS_A_SECOND 10

const char *call_string(const struct call *call, const char *name)
{
    return json_string_value(json_object_get(call->arguments, name));
}

const char *call_nonempty(const struct call *call, const char *name)
{
    const char *text = call_string(call, name);
    return text && *text ? text : NULL;
}

int64_t call_number(const struct call *call, const char *name, int64_t absent)
{
    const json_t *value = json_object_get(call->arguments, name);
    return value ? json_integer_value(value) : absent;
}

bool call_flag(const struct call *call, const char *name)
{
    return json_is_true(json_object_get(call->arguments, name));
}

int call_answer(struct call *call, json_t *members, struct error *err)
{
    return json_object_update_new(call->result, members) < 0 ? error_no_memory(err) : 0;
}

struct wait call_wait(const struct call *call, int64_t ms)
{
    return (struct wait){clock_steady_ms() + ms, call->caller->socket};
}

struct operation call_operation(const struct call *call)
{
    return OPERATION(call->visit.box, NULL, call_wait(call, STEP_TIMEOUT_MS));
}

size_t call_cap(const struct call *call)
{
    return call->caller->is_script ? SCRIPT_CAP : call->caller->root_did ? UCAN_CAP : MODEL_CAP;
}

int call_reserve(const struct call *call, size_t bytes, struct error *err)
{
    return call->caller->reserve(call->caller->context, bytes, err);
}

int call_await_base(const struct call *call, struct error *err)
{
    const struct caller *caller = call->caller;
    for (int looks = 1; builtins_check_base(err) < 0; looks++) {
        if (looks > BASE_PATIENCE_S * LOOKS_A_SECOND)
            return -1;
        if (caller->progress && looks % LOOKS_A_SECOND == 0)
            caller->progress(caller->context, err->message);
        if (io_wait(-1, 0, call_wait(call, 1000 / LOOKS_A_SECOND), err) < 0 &&
            err->kind != ERROR_TIMEOUT)
            return -1;
    }
    return 0;
}
