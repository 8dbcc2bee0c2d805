/* The tools for background processes. Those who come with a UCAN have them under their own client's
 * names too. */
#include "base/text.h"
#include "sandbox/files.h"
#include "tools/background.h"
#include "tools/mask.h"
#include "tools/output.h"

#define COMMAND_SHOWN 500

static json_t *masked_string(const struct call *call, struct buf *raw, size_t room, bool from_end)
{
    auto_buf struct buf clean = BUF(16 * raw->len + 1);
    mask_stream(call->masked, raw, true, &clean);
    const struct span all = {buf_str(&clean), clean.len};
    size_t cut = output_boundary(all, from_end ? all.len - MIN(all.len, room) : MIN(all.len, room));
    return output_string(from_end ? (struct span){all.bytes + cut, all.len - cut}
                                  : (struct span){all.bytes, cut});
}

static json_t *describe(const struct call *call, json_t *process)
{
    auto_buf struct buf command = BUF(MIB);
    buf_add_str(&command, json_string_value(json_object_get(process, "command")));
    json_t *shown = json_copy(process);
    json_object_set_new(shown, "command", masked_string(call, &command, COMMAND_SHOWN, false));
    if (json_is_null(json_object_get(process, "exitCode")))
        json_object_set_new(shown, "note",
                            json_string("how it ended is not known: the sandbox may have been "
                                        "stopped, as it is when no call comes for long"));
    return shown;
}

/* A sandbox that is not there has no processes, and is not made to show it. */
static int list(struct call *call, struct error *err)
{
    json_auto_t *processes = call->visit.box ? background_list(call, err) : json_array();
    if (!processes || mask_short_ones_too(call, err) < 0)
        return -1;
    for (size_t i = 0; i < json_array_size(processes); i++)
        json_array_set_new(processes, i, describe(call, json_array_get(processes, i)));
    return call_answer(call, json_pack("{sO}", "processes", processes), err);
}

static int get(struct call *call, struct error *err)
{
    json_auto_t *process = background_find(call, call_string(call, "id"), err);
    return !process || mask_short_ones_too(call, err) < 0
               ? -1
               : call_answer(call, describe(call, process), err);
}

static int health(struct call *call, struct error *err)
{
    if (get(call, err) < 0)
        return -1;
    bool is_running =
        text_equal(json_string_value(json_object_get(call->result, "status")), "running");
    return call_answer(call, json_pack("{sb}", "healthy", is_running), err);
}

static int logs(struct call *call, struct error *err)
{
    if (get(call, err) < 0)
        return -1;
    size_t room = (size_t)MAX(1, MIN(call_number(call, "tail_bytes", MODEL_CAP), MODEL_CAP));
    const struct file_range last = {-(int64_t)(room + MASK_MARGIN), (int64_t)(room + MASK_MARGIN)};

    struct download file;
    auto_buf struct buf raw = BUF(room + MASK_MARGIN);
    auto_operation struct operation op = call_operation(call);
    if (files_read(&op, json_string_value(json_object_get(call->result, "logFile")), last, &file,
                   err) < 0 ||
        source_fill(&file.contents, &raw, SIZE_MAX, "the log", err) < 0)
        return -1;
    return call_answer(call,
                       json_pack("{so sI sb}", "output", masked_string(call, &raw, room, true),
                                 "totalBytes", file.size, "truncated", file.size > (int64_t)room),
                       err);
}

static int stop(struct call *call, struct error *err)
{
    json_auto_t *process = background_find(call, call_string(call, "id"), err);
    return !process || background_stop(call, process, err) < 0 ? -1 : get(call, err);
}

static int restart(struct call *call, struct error *err)
{
    json_auto_t *process = background_find(call, call_string(call, "id"), err);
    if (!process || background_stop(call, process, err) < 0)
        return -1;
    return background_start(call, json_string_value(json_object_get(process, "command")),
                            json_string_value(json_object_get(process, "cid")),
                            json_integer_value(json_object_get(process, "timeoutMs")), err);
}

#define ID                                                                                         \
    {                                                                                              \
        "id", "string", true, "The id that sandbox_run gave for it."                               \
    }
#define TAIL                                                                                       \
    {                                                                                              \
        "tail_bytes", "integer", false,                                                            \
            "How much of the end to return. The default and the most is 50000."                    \
    }
#define LIST_HELP "List the background processes, with their status and exit code."
#define LOGS_HELP "Get a background process's status, and the end of its output."
#define STOP_HELP "Stop a background process and its children."

const struct tool process_tools[] = {
    {"process_list", LIST_HELP, {{0}}, list, NEEDS_FILES, FOR_ALL, EFFECT_READS, TO_CONTROL},
    {"process_logs", LOGS_HELP, {ID, TAIL}, logs, NEEDS_SANDBOX, FOR_ALL, EFFECT_READS, TO_CONTROL},
    {"process_stop", STOP_HELP, {ID}, stop, NEEDS_SANDBOX, FOR_ALL, EFFECT_DESTROYS, TO_CONTROL},
    {"oracle_list", LIST_HELP, {{0}}, list, NEEDS_FILES, FOR_UCAN, EFFECT_READS, TO_CONTROL},
    {"oracle_get",
     "Get a background process's command and status.",
     {ID},
     get,
     NEEDS_SANDBOX,
     FOR_UCAN,
     EFFECT_READS,
     TO_CONTROL},
    {"oracle_health",
     "Find out whether a background process is still running.",
     {ID},
     health,
     NEEDS_SANDBOX,
     FOR_UCAN,
     EFFECT_READS,
     TO_CONTROL},
    {"oracle_stop", STOP_HELP, {ID}, stop, NEEDS_SANDBOX, FOR_UCAN, EFFECT_DESTROYS, TO_CONTROL},
    {"oracle_restart",
     "Stop a background process and start its command again, under a new id.",
     {ID},
     restart,
     NEEDS_SANDBOX,
     FOR_UCAN,
     EFFECT_DESTROYS,
     TO_CONTROL},
    {"oracle_get_logs",
     LOGS_HELP,
     {ID, TAIL},
     logs,
     NEEDS_SANDBOX,
     FOR_UCAN,
     EFFECT_READS,
     TO_CONTROL},
    {0},
};
