/* E2B's process.Process service. */
#include "sandbox/process.h"

#include <ctype.h>
#include <inttypes.h>
#include <signal.h>

#include "api/e2b/rpc.h"
#include "api/services.h"
#include "base/text.h"

#define KEEPALIVE "{\"event\":{\"keepalive\":{}}}"
#define KILL_GRACE_MS 1000

static const char *const stream_names[] = {
    [STREAM_STDIN] = "stdin",
    [STREAM_STDOUT] = "stdout",
    [STREAM_STDERR] = "stderr",
    [STREAM_TERMINAL] = "pty",
};

static int read_selector(const json_t *message, struct process_selector *which, struct error *err)
{
    json_t *process = NULL;
    *which = (struct process_selector){.pid = -1};
    if (member_object(message, "process", &process, err) < 0 ||
        member_int(process, "pid", 0, UINT32_MAX, &which->pid, err) < 0 ||
        member_str(process, "tag", &which->tag, err) < 0)
        return -1;
    return which->pid >= 0 || which->tag
               ? 0
               : error_set(err, ERROR_INVALID, "\"process\" must have a pid or a tag");
}

/* Returns whether the message has a "pty" at all. */
static int read_terminal(const json_t *message, struct terminal_size *size, struct error *err)
{
    json_t *pty = NULL, *given = NULL;
    *size = (struct terminal_size){.cols = 80, .rows = 24};
    if (member_object(message, "pty", &pty, err) < 0 ||
        member_object(pty, "size", &given, err) < 0 ||
        member_int(given, "cols", 0, UINT16_MAX, &size->cols, err) < 0 ||
        member_int(given, "rows", 0, UINT16_MAX, &size->rows, err) < 0)
        return -1;
    return pty != NULL;
}

static int read_spec(const json_t *message, struct process_spec *spec, struct error *err)
{
    json_t *process = NULL;
    *spec = (struct process_spec){.program = "", .with_stdin = true};
    int terminal = read_terminal(message, &spec->size, err);
    spec->with_terminal = terminal > 0;
    if (terminal < 0 || member_object(message, "process", &process, err) < 0 ||
        member_str(process, "cmd", &spec->program, err) < 0 ||
        member_strings(process, "args", JSON_ARRAY, &spec->args, err) < 0 ||
        member_strings(process, "envs", JSON_OBJECT, &spec->env, err) < 0 ||
        member_str(process, "cwd", &spec->cwd, err) < 0 ||
        member_str(message, "tag", &spec->tag, err) < 0 ||
        member_bool(message, "stdin", &spec->with_stdin, err) < 0)
        return -1;
    if (spec->tag && strlen(spec->tag) > KIB)
        return error_set(err, ERROR_INVALID, "\"tag\" is longer than 1 KiB");
    return *spec->program ? 0 : error_set(err, ERROR_INVALID, "\"process\" must have a \"cmd\"");
}

/* Written by hand, since all of a command's output passes through here. */
static void add_output(struct request *req, const struct process_output *output)
{
    struct buf *out = rpc_out(req);
    size_t begun = envelope_begin(out, ENVELOPE_MESSAGE);
    buf_printf(out, "{\"event\":{\"data\":{\"%s\":\"", stream_names[output->stream]);
    text_add_base64(out, output->bytes.bytes, output->bytes.len);
    buf_add_str(out, "\"}}}");
    envelope_end(out, begun);
}

/* Clients match the wording of "status". */
static void add_end(struct request *req, const struct process_end *end)
{
    char status[64], error[256];
    const char *cause = sigdescr_np(end->signal_number);
    if (!end->signal_number)
        text_format(status, sizeof status, "exit status %d", end->exit_code);
    else if (cause)
        text_format(status, sizeof status, "signal: %c%s", tolower(cause[0]), cause + 1);
    else
        text_format(status, sizeof status, "signal: signal %d", end->signal_number);

    if (end->out_of_memory)
        text_format(error, sizeof error,
                    "%s: the sandbox ran out of memory, of which it has %" PRId64 " MiB", status,
                    sandbox_info(req->box)->spec.limits.memory_mb);
    else
        text_format(error, sizeof error, "%s%s", status,
                    end->timed_out ? ": its timeout passed" : "");

    /* Python's exception shows only this stream. */
    if (end->out_of_memory) {
        char line[sizeof error + 16];
        text_format(line, sizeof line, "hutch: %s\n", error);
        add_output(req, &(struct process_output){STREAM_STDERR, {line, strlen(line)}});
    }

    bool failed = end->signal_number || end->exit_code;
    rpc_add(req, json_pack("{s{s{si sb ss ss*}}}", "event", "end", "exitCode",
                           end->signal_number ? -1 : end->exit_code, "exited", !end->signal_number,
                           "status", status, "error", failed ? error : NULL));
}

static int relay_event(struct rpc *rpc, bool is_starter, struct error *err)
{
    struct process_output output;
    struct process_end end;
    int result = process_follow(&rpc->op, &output, &end, err);
    if (result == 0 && end.timed_out && is_starter) {
        rpc->deadline = 0; /* SDKs would take an end for an exit of the command's own */
        return 1;
    }
    if (result > 0)
        add_output(rpc->req, &output);
    else if (result == 0)
        add_end(rpc->req, &end);
    return result;
}

static int relay_to_starter(struct rpc *rpc, struct error *err)
{
    return relay_event(rpc, true, err);
}

static int relay_to_listener(struct rpc *rpc, struct error *err)
{
    return relay_event(rpc, false, err);
}

static void add_start(struct request *req, int64_t pid)
{
    rpc_add(req, json_pack("{s{s{sI}}}", "event", "start", "pid", pid));
}

static int start(struct request *req, struct error *err)
{
    auto_rpc struct rpc rpc;
    struct process_spec spec;
    if (rpc_open_stream(&rpc, req, err) < 0 || read_spec(req->body, &spec, err) < 0)
        return -1;

    /* The guest keeps the time, so that the command is dead before its timeout is reported. */
    spec.timeout_ms = rpc.timeout_ms;
    if (rpc.timeout_ms)
        rpc.deadline += KILL_GRACE_MS;

    int64_t pid;
    if (process_start(&rpc.op, &spec, &pid, err) < 0)
        return -1;
    add_start(req, pid);
    return rpc_relay(&rpc, relay_to_starter, KEEPALIVE, err);
}

static int attach(struct request *req, struct error *err)
{
    auto_rpc struct rpc rpc;
    struct process_selector which;
    int64_t pid;
    if (rpc_open_stream(&rpc, req, err) < 0 || read_selector(req->body, &which, err) < 0 ||
        process_attach(&rpc.op, which, &pid, err) < 0)
        return -1;
    add_start(req, pid);
    return rpc_relay(&rpc, relay_to_listener, KEEPALIVE, err);
}

static int list(struct request *req, struct error *err)
{
    auto_rpc struct rpc rpc;
    if (rpc_open_call(&rpc, req, JSON_BODY_MAX, err) < 0)
        return -1;

    process_begin_list(&rpc.op);
    reply_begin_array(req, "processes");
    int64_t pid;
    struct process_spec spec;
    int result;
    while ((result = process_next_listed(&rpc.op, &pid, &spec, err)) > 0) {
        json_t *item =
            json_pack("{sI ss* s{ss so so ss*}}", "pid", pid, "tag", spec.tag, "config", "cmd",
                      spec.program, "args", spec.args, "envs", spec.env, "cwd", spec.cwd);
        if (reply_add_item(req, item, err) < 0)
            return -1;
    }
    return result < 0 ? -1 : reply_end_array(req, 200);
}

static int write_input(struct rpc *rpc, const json_t *message, struct error *err)
{
    json_t *input = NULL;
    const char *for_stdin = NULL, *for_terminal = NULL;
    if (member_object(message, "input", &input, err) < 0 ||
        member_str(input, "stdin", &for_stdin, err) < 0 ||
        member_str(input, "pty", &for_terminal, err) < 0)
        return -1;
    if (!for_stdin == !for_terminal)
        return error_set(err, ERROR_INVALID, "\"input\" must have either \"stdin\" or \"pty\"");

    const char *encoded = for_stdin ? for_stdin : for_terminal;
    auto_buf struct buf bytes = BUF(RPC_INPUT_MAX);
    if (!text_decode_base64(&bytes, encoded, strlen(encoded)))
        return error_set(err, ERROR_INVALID, "the input is not base64");
    return process_write(&rpc->op, for_stdin ? STREAM_STDIN : STREAM_TERMINAL,
                         (struct span){bytes.data, bytes.len}, err);
}

/* A command may take any time to read its input, so only the client's own timeout applies. */
static int deliver_input(struct rpc *rpc, struct process_selector which, const json_t *message,
                         struct error *err)
{
    rpc->op.wait.deadline = rpc->deadline;
    process_begin_input(&rpc->op, which);
    return message && write_input(rpc, message, err) < 0 ? -1 : process_end_input(&rpc->op, err);
}

static int send_input(struct request *req, struct error *err)
{
    auto_rpc struct rpc rpc;
    struct process_selector which;
    if (rpc_open_call(&rpc, req, RPC_INPUT_MAX, err) < 0 ||
        read_selector(req->body, &which, err) < 0 || deliver_input(&rpc, which, req->body, err) < 0)
        return -1;
    return reply_json(req, 200, json_object());
}

static int stream_input(struct request *req, struct error *err)
{
    auto_rpc struct rpc rpc;
    json_auto_t *selection = NULL; /* which owns the tag */
    struct process_selector which;
    int result = rpc_open_client_stream(&rpc, req, err);
    while (result >= 0 && (result = rpc_receive(&rpc, err)) > 0) {
        json_t *opening = NULL, *data = NULL;
        if (member_object(req->body, "start", &opening, err) < 0 ||
            member_object(req->body, "data", &data, err) < 0)
            return -1;
        if (opening) {
            json_decref(selection);
            selection = json_incref(opening);
            result = read_selector(selection, &which, err);
        }
        if (data && !selection)
            return error_set(err, ERROR_INVALID, "a \"start\" must come before any \"data\"");
        if (result >= 0 && (opening || data))
            result = deliver_input(&rpc, which, data, err);
    }
    if (result < 0)
        return -1;
    rpc_add(req, json_object());
    return rpc_end_stream(req, err);
}

static int close_stdin(struct request *req, struct error *err)
{
    auto_rpc struct rpc rpc;
    struct process_selector which;
    if (rpc_open_call(&rpc, req, JSON_BODY_MAX, err) < 0 ||
        read_selector(req->body, &which, err) < 0 || process_close_stdin(&rpc.op, which, err) < 0)
        return -1;
    return reply_json(req, 200, json_object());
}

/* E2B has only SIGKILL and SIGTERM, but an enum may always be sent by number. */
static int read_signal(const json_t *message, struct error *err)
{
    const char *given = json_string_value(json_object_get(message, "signal"));
    const char *name = given ? text_after(given, "SIGNAL_SIG") : NULL;
    for (int number = 1; name && number < NSIG; number++)
        if (sigabbrev_np(number) && text_equal(sigabbrev_np(number), name))
            return number;

    int64_t number = 0;
    if (member_int(message, "signal", 1, NSIG - 1, &number, err) < 0 || !number)
        return error_set(
            err, ERROR_INVALID,
            "\"signal\" must be a name such as SIGNAL_SIGKILL, or a number from 1 to 64");
    return (int)number;
}

static int send_signal(struct request *req, struct error *err)
{
    auto_rpc struct rpc rpc;
    struct process_selector which;
    int number;
    if (rpc_open_call(&rpc, req, JSON_BODY_MAX, err) < 0 ||
        read_selector(req->body, &which, err) < 0 || (number = read_signal(req->body, err)) < 0 ||
        process_signal(&rpc.op, which, number, err) < 0)
        return -1;
    return reply_json(req, 200, json_object());
}

static int update(struct request *req, struct error *err)
{
    auto_rpc struct rpc rpc;
    struct process_selector which;
    struct terminal_size size;
    int resize;
    if (rpc_open_call(&rpc, req, JSON_BODY_MAX, err) < 0 ||
        read_selector(req->body, &which, err) < 0 ||
        (resize = read_terminal(req->body, &size, err)) < 0 ||
        (resize && process_resize(&rpc.op, which, size, err) < 0))
        return -1;
    return reply_json(req, 200, json_object());
}

static const struct route routes[] = {
    {"POST", "/process.Process/Start", NEEDS_TOKEN, BY_ACCESS, start},
    {"POST", "/process.Process/Connect", NEEDS_TOKEN, BY_ACCESS, attach},
    {"POST", "/process.Process/List", NEEDS_TOKEN, BY_ACCESS, list},
    {"POST", "/process.Process/SendInput", NEEDS_TOKEN, BY_ACCESS, send_input},
    {"POST", "/process.Process/StreamInput", NEEDS_TOKEN, BY_ACCESS, stream_input},
    {"POST", "/process.Process/CloseStdin", NEEDS_TOKEN, BY_ACCESS, close_stdin},
    {"POST", "/process.Process/SendSignal", NEEDS_TOKEN, BY_ACCESS, send_signal},
    {"POST", "/process.Process/Update", NEEDS_TOKEN, BY_ACCESS, update},
    {0},
};

const struct service e2b_process_service = {routes, rpc_refuse};
