#include "tools/run.h"

#include "base/text.h"
#include "tools/background.h"
#include "tools/mask.h"
#include "tools/output.h"
#include "tools/skills.h"
#include <signal.h>

#define USUAL_TIMEOUT_MS 120000
#define MAX_TIMEOUT_MS 600000
#define GRACE_MS 30000 /* for the guest to say that a command has timed out */
#define PROGRESS_EVERY_MS 1000
#define EXIT_TIMED_OUT 124
#define QUOTED_MAX 1000 /* of standard error, in `error` */

int run_start(struct call *call, struct operation *op, struct process_spec spec, const char *cid,
              int64_t *pid, struct error *err)
{
    json_auto_t *variables = cid ? skill_prepare_run(call, cid, err) : NULL;
    if (cid && !variables)
        return -1;
    op->wait.deadline = call_operation(call).wait.deadline; /* loading may have taken long */
    spec.hidden_env = variables;
    spec.cwd = workspace_directory(op->box);
    if (process_start(op, &spec, pid, err) == 0)
        return 0;
    if (err->kind != ERROR_INVALID || !text_after(err->message, "cwd "))
        return -1;
    return workspace_furnish(op->box, err) < 0 ? -1 : process_start(op, &spec, pid, err);
}

int run_exit_code(const struct process_end *end)
{
    return end->timed_out       ? EXIT_TIMED_OUT
           : end->signal_number ? 128 + end->signal_number
                                : end->exit_code;
}

static void report_progress(const struct call *call, int64_t began_ms, const struct output *streams)
{
    char message[96];
    text_format(message, sizeof message, "running for %jd s, with %jd bytes of output",
                (intmax_t)(clock_steady_ms() - began_ms) / 1000,
                (intmax_t)(streams[0].total + streams[1].total));
    if (call->caller->progress)
        call->caller->progress(call->caller->context, message);
}

static int follow(struct call *call, struct operation *op, int64_t timeout_ms,
                  struct output *streams, struct process_end *end, struct error *err)
{
    const int64_t began_ms = clock_steady_ms();
    for (op->wait = call_wait(call, PROGRESS_EVERY_MS);
         clock_steady_ms() - began_ms < timeout_ms + GRACE_MS;) {
        struct process_output output;
        int result = process_follow(op, &output, end, err);
        if (result > 0 &&
            output_add(&streams[output.stream == STREAM_STDERR], output.bytes, err) < 0)
            return -1;
        if (result == 0 || (result < 0 && err->kind != ERROR_TIMEOUT))
            return result;
        if (result < 0 && io_ready(call->caller->socket, POLLRDHUP))
            return error_set(err, ERROR_CANCELED, "the client has gone");
        if (result < 0) {
            report_progress(call, began_ms, streams);
            op->wait = call_wait(call, PROGRESS_EVERY_MS);
        }
    }
    return error_set(err, ERROR_TIMEOUT, "the sandbox did not answer in time");
}

/* Some clients show the model only `error`, so that ends with what the command complained of. */
static json_t *explain(const struct call *call, const struct process_end *end, int64_t timeout_ms)
{
    auto_buf struct buf text = BUF(4 * KIB);
    if (end->timed_out)
        buf_printf(&text,
                   "the command timed out after %jd ms and was killed: raise timeout_ms, or run it "
                   "with background",
                   (intmax_t)timeout_ms);
    else
        buf_printf(&text, "the command %s %d",
                   end->signal_number ? "was killed by signal" : "exited with status",
                   end->signal_number ? end->signal_number : end->exit_code);
    if (end->out_of_memory)
        buf_printf(&text, ", out of memory: the sandbox's limit is %jd MiB",
                   (intmax_t)sandbox_info(call->visit.box)->spec.limits.memory_mb);

    const json_t *stderr_text = json_object_get(call->result, "stderr");
    const struct span said = {json_string_value(stderr_text), json_string_length(stderr_text)};
    size_t from = output_boundary(said, said.len - MIN(said.len, QUOTED_MAX));
    buf_add_str(&text, said.len > 0 ? "\n" : "");
    buf_add(&text, said.bytes + from, said.len - from);
    return output_string((struct span){buf_str(&text), text.len});
}

/* For a model, the two streams share the room, and each is sure of half. */
static int answer(struct call *call, struct output *streams, const struct process_end *end,
                  int64_t timeout_ms, struct error *err)
{
    static const char *const members[] = {"output", "stderr"};
    int code = run_exit_code(end);
    if (call_answer(call, json_pack("{sb si}", "success", code == 0, "exitCode", code), err) < 0)
        return -1;
    for (size_t i = 0; i < 2; i++) {
        size_t taken =
            call_cap(call) == MODEL_CAP ? (size_t)MIN(streams[!i].total, MODEL_CAP / 2) : 0;
        if (output_finish(&streams[i], streams[i].cap - taken, members[i], call->result, err) < 0)
            return -1;
    }
    return code == 0 ? 0
                     : call_answer(call,
                                   json_pack("{so so*}", "error", explain(call, end, timeout_ms),
                                             "timedOut", end->timed_out ? json_true() : NULL),
                                   err);
}

static void release_streams(struct output (*streams)[2])
{
    output_free(&(*streams)[0]);
    output_free(&(*streams)[1]);
}

static int run(struct call *call, struct error *err)
{
    const char *code = call_string(call, "code"), *cid = call_nonempty(call, "cid");
    if (cid && mask_short_ones_too(call, err) < 0)
        return -1;
    if (call_flag(call, "background"))
        return background_start(call, code, cid, call_number(call, "timeout_ms", 0), err);

    int64_t pid, asked_ms = call_number(call, "timeout_ms", 0);
    int64_t timeout_ms = asked_ms ? MIN(asked_ms, MAX_TIMEOUT_MS) : USUAL_TIMEOUT_MS;
    json_auto_t *args = process_shell_args(code);
    const struct process_spec spec = {
        .program = PROCESS_SHELL, .args = args, .timeout_ms = timeout_ms};

    /* Were this wait cancelled, the command would run on, with nobody knowing its pid. */
    auto_operation struct operation op = call_operation(call);
    op.wait.caller = -1;
    if (run_start(call, &op, spec, cid, &pid, err) < 0)
        return -1;

    struct process_end end;
    AUTO(release_streams)
    struct output streams[2] = {output_new(call, call_cap(call)), output_new(call, MODEL_CAP)};
    if (follow(call, &op, timeout_ms, streams, &end, err) == 0)
        return answer(call, streams, &end, timeout_ms, err);

    struct error ended;
    op.wait = WAIT_MS(GRACE_MS);
    (void)process_signal(&op, (struct process_selector){.pid = pid}, SIGKILL, &ended);
    return -1;
}

const struct tool run_tools[] = {
    {"sandbox_run",
     "Run a bash command in the sandbox, a Linux machine with Python, Node, git and sudo. It "
     "starts in the working directory, and no shell state carries over from call to call. Returns "
     "exitCode, output and stderr. Long output is cut to its head and tail, and the whole is saved "
     "to a file that the result names.",
     {{"code", "string", true, "The command or script, for bash."},
      {"cid", "string", false,
       "A skill's cid, to load that skill and give the command its secrets."},
      {"timeout_ms", "integer", false,
       "Kill it after this long. The default is 120000 and the most 600000, but in the background "
       "there is no limit."},
      {"background", "boolean", false,
       "Return at once with a process id, for a server or a long job. See process_logs and "
       "process_stop."}},
     run,
     NEEDS_SANDBOX,
     FOR_ALL,
     EFFECT_DESTROYS,
     TO_CONTROL},
    {0},
};
