#include "tools/background.h"

#include "base/random.h"
#include "base/text.h"
#include "sandbox/files.h"
#include "sandbox/journal.h"
#include "store/notes.h"
#include "tools/run.h"

#include <signal.h>

#define ID_SIZE 12
#define PROCESSES_MAX 100
#define MARKER "HUTCH_PROCESS" /* a variable with its id, which its descendants inherit */
#define TERM_PATIENCE_MS 2000

static const char *member(const json_t *process, const char *name)
{
    return json_string_value(json_object_get(process, name));
}

/* Names start with '/', as those of notes that are listed must. */
static int save(const struct call *call, const char *id, const json_t *process, struct error *err)
{
    char name[ID_SIZE + 1];
    text_format(name, sizeof name, "/%s", id);
    auto_free char *text = process ? json_dumps(process, JSON_COMPACT) : NULL;
    if (process && !text)
        return error_no_memory(err);
    return store_set_note((struct note_name){sandbox_info(call->visit.box)->id, NOTE_PROCESS, name},
                          text, err);
}

/* Takes the exit code. */
static int note_end(const struct call *call, json_t *process, json_t *exit_code, struct error *err)
{
    json_object_set_new(process, "status", json_string("exited"));
    json_object_set_new(process, "exitCode", exit_code);
    return save(call, member(process, "id"), process, err);
}

/* Waits for its end, for that long at most. A guest forgets old commands, and all when it stops. */
static int await_end(const struct call *call, json_t *process, int64_t ms, struct error *err)
{
    int64_t pid;
    struct process_end end;
    auto_operation struct operation op = call_operation(call);
    bool is_known = process_attach(&op, (struct process_selector){.tag = member(process, "id")},
                                   &pid, err) == 0;
    if (!is_known && err->kind != ERROR_NOT_FOUND)
        return -1;
    op.wait = call_wait(call, ms);
    if (is_known && process_finish(&op, NULL, &end, err) < 0)
        return err->kind == ERROR_TIMEOUT ? 0 : -1;

    return note_end(call, process, is_known ? json_integer(run_exit_code(&end)) : json_null(), err);
}

static bool is_running(const json_t *process)
{
    return text_equal(member(process, "status"), "running");
}

static int find_running(const struct call *call, json_t *tags, struct error *err)
{
    int64_t pid;
    struct process_spec listed;
    auto_operation struct operation op = call_operation(call);
    process_begin_list(&op);
    int result;
    for (size_t count = 0; (result = process_next_listed(&op, &pid, &listed, err)) > 0; count++) {
        if (listed.tag && strlen(listed.tag) < ID_SIZE && count < UINT16_MAX)
            json_object_set_new(tags, listed.tag, json_true());
        json_decref(listed.args);
        json_decref(listed.env);
    }
    return result;
}

static int add_in_order(const char *name, const char *value, void *list, struct error *err)
{
    json_t *process = json_loads(value, 0, NULL);
    size_t at = json_array_size(list);
    while (process && at > 0 &&
           strcmp(member(json_array_get(list, at - 1), "startedAt"), member(process, "startedAt")) >
               0)
        at--;
    return json_array_insert_new(list, at, process) < 0 ? error_no_memory(err) : 0;
}

/* Oldest first. */
json_t *background_list(const struct call *call, struct error *err)
{
    json_auto_t *list = json_array(), *running = json_object();
    const struct note_name all = {sandbox_info(call->visit.box)->id, NOTE_PROCESS, ""};
    if (store_each_note(all, add_in_order, list, err) < 0)
        return NULL;
    enum sandbox_state state = sandbox_status(call->visit.box).state;
    if (state == SANDBOX_FROZEN || json_array_size(list) == 0)
        return TAKE(list);
    if (state == SANDBOX_RUNNING && find_running(call, running, err) < 0)
        return NULL;

    size_t i;
    json_t *process;
    json_array_foreach (list, i, process)
        if (is_running(process) && !json_object_get(running, member(process, "id")) &&
            (state == SANDBOX_RUNNING ? await_end(call, process, TERM_PATIENCE_MS, err)
                                      : note_end(call, process, json_null(), err)) < 0)
            return NULL;
    return TAKE(list);
}

json_t *background_find(const struct call *call, const char *id, struct error *err)
{
    json_auto_t *list = background_list(call, err);
    for (size_t i = 0; i < json_array_size(list); i++) {
        char pid[24];
        json_t *process = json_array_get(list, json_array_size(list) - 1 - i);
        text_format(pid, sizeof pid, "%jd",
                    (intmax_t)json_integer_value(json_object_get(process, "pid")));
        if (text_equal(member(process, "id"), id) || text_equal(pid, id))
            return json_incref(process);
    }
    if (list)
        error_fill(err, ERROR_NOT_FOUND,
                   "process %.40s not found: process_list shows those that there are", id);
    return NULL;
}

static int make_room(const struct call *call, struct error *err)
{
    json_auto_t *list = background_list(call, err);
    if (json_array_size(list) < PROCESSES_MAX)
        return list ? 0 : -1;
    size_t i;
    json_t *process;
    json_array_foreach (list, i, process)
        if (!is_running(process))
            return save(call, member(process, "id"), NULL, err);
    return error_set(err, ERROR_LIMIT,
                     "%d background processes are running: stop one with process_stop",
                     PROCESSES_MAX);
}

int background_start(struct call *call, const char *code, const char *cid, int64_t timeout_ms,
                     struct error *err)
{
    char id[ID_SIZE] = "p-", log[72];
    random_text(id + 2, 8, TEXT_LOWER TEXT_DIGITS);
    text_format(log, sizeof log, "%s/%s.log", workspace_scratch(call->visit.box).path, id);

    int64_t pid;
    struct file_entry made;
    json_auto_t *args = json_pack(
        "[sssss]", "-c", "exec " PROCESS_SHELL " -l -c \"$2\" >>\"$1\" 2>&1", "sh", log, code);
    /* Python would otherwise keep its output from the log until it ends. */
    json_auto_t *env = json_pack("{ss ss}", MARKER, id, "PYTHONUNBUFFERED", "1");
    const struct process_spec spec = {.program = "/bin/sh",
                                      .args = args,
                                      .env = env,
                                      .tag = id,
                                      .timeout_ms = timeout_ms,
                                      .is_quiet = true};
    auto_operation struct operation op = call_operation(call);
    op.wait.caller = -1;
    if (cid)
        workspace_remember_secrets(&call->visit, call->caller->secrets);
    if (make_room(call, err) < 0 ||
        files_write(&op, log, NULL, &SPAN_SOURCE("", 0).source, &made, err) < 0 ||
        run_start(call, &op, spec, cid, &pid, err) < 0)
        return -1;
    journal_note(call->visit.box, "command %jd started in the background: %.200s", (intmax_t)pid,
                 code);

    json_auto_t *process =
        json_pack("{ss sI ss ss ss ss ss* so*}", "id", id, "pid", pid, "command", code, "status",
                  "running", "startedAt", clock_format(clock_now_ms()).text, "logFile", log, "cid",
                  cid, "timeoutMs", timeout_ms ? json_integer(timeout_ms) : NULL);
    if (save(call, id, process, err) < 0)
        return -1;
    return call_answer(
        call, json_pack("{ss sI ss ss}", "id", id, "pid", pid, "status", "running", "logFile", log),
        err);
}

/* Takes the argument, which the script has as $0. */
static int run_script(const struct call *call, const char *user, const char *script,
                      json_t *argument, struct error *err)
{
    struct process_end end;
    json_auto_t *args =
        json_pack("[ssoo]", "-c", script, argument, json_sprintf("%d", TERM_PATIENCE_MS / 100));
    const struct process_spec shell = {
        .program = "/bin/sh", .args = args, .cwd = "/", .is_quiet = true};
    auto_operation struct operation op =
        OPERATION(call->visit.box, user, call_operation(call).wait);
    return process_run(&op, &shell, NULL, &end, err);
}

/* A guest signals a command's group only while the command itself runs, and its children may
 * outlast it. They get the same time to end by themselves. */
static int kill_group(const struct call *call, const json_t *process, struct error *err)
{
    static const char script[] =
        "i=0; while kill -0 -$0 && [ $((i += 1)) -le $1 ]; do sleep 0.1; done; kill -9 -$0";
    json_int_t pid = json_integer_value(json_object_get(process, "pid"));
    return run_script(call, "root", script, json_sprintf("%jd", (intmax_t)pid), err);
}

/* Some leave the group, and once the command has ended its number may be another's. Only their own
 * user may read their variables. */
static int kill_marked(const struct call *call, const json_t *process, struct error *err)
{
    static const char script[] =
        "signal() { kill -$1 $(grep -ls \"$0\" /proc/[0-9]*/environ | cut -d/ -f3); }; "
        "i=0; signal TERM; while signal 0 && [ $((i += 1)) -le $1 ]; do sleep 0.1; done; signal 9";
    return run_script(call, NULL, script, json_sprintf(MARKER "=%s", member(process, "id")), err);
}

int background_stop(const struct call *call, json_t *process, struct error *err)
{
    static const int signals[] = {SIGTERM, SIGKILL};
    if (!is_running(process))
        return kill_marked(call, process, err);
    for (size_t i = 0; i < COUNT(signals) && is_running(process); i++) {
        auto_operation struct operation op = call_operation(call);
        if ((process_signal(&op, (struct process_selector){.tag = member(process, "id")},
                            signals[i], err) < 0 &&
             err->kind != ERROR_NOT_FOUND) ||
            await_end(call, process, TERM_PATIENCE_MS, err) < 0)
            return -1;
    }
    return kill_group(call, process, err) < 0 ? -1 : kill_marked(call, process, err);
}
