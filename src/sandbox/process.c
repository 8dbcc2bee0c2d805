#include "sandbox/process.h"

#include <inttypes.h>
#include <signal.h>

#include "base/text.h"
#include "http/json.h"
#include "sandbox/journal.h"
#include "sandbox/network.h"

#define VARIABLE_MAX (128 * KIB - 2) /* the kernel's limit, less the '=' and the NUL */

int process_check_env(json_t *env, struct error *err)
{
    const char *name;
    json_t *value;
    json_object_foreach (env, name, value) {
        if (!*name || strchr(name, '='))
            return error_set(err, ERROR_INVALID, "\"%s\" cannot be the name of a variable", name);
        if (strlen(name) + json_string_length(value) > VARIABLE_MAX)
            return error_set(err, ERROR_INVALID,
                             "the variable %s is larger than Linux allows, 128 KiB", name);
    }
    return 0;
}

static void put_variable(struct frame_writer request, int tag, const char *name, const char *value)
{
    auto_buf struct buf pair = BUF(FRAME_MAX);
    buf_printf(&pair, "%s=%s", name, value);
    frame_put(request, tag, pair.data, pair.len);
    request.out->failed |= pair.failed;
}

static void put_env(struct frame_writer request, int tag, json_t *env)
{
    const char *name;
    json_t *value;
    json_object_foreach (env, name, value)
        put_variable(request, tag, name, json_string_value(value));
}

/* For the programs that bring their own authorities, and ignore the system's. */
static void put_trust(struct frame_writer request)
{
    static const char *const names[] = {"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"};
    for (size_t i = 0; i < COUNT(names); i++)
        put_variable(request, GUEST_BASE_ENV, names[i], GUEST_BUNDLE);
    put_variable(request, GUEST_BASE_ENV, "NODE_EXTRA_CA_CERTS", GUEST_ADDED_AUTHORITIES);
}

static void put_size(struct frame_writer request, struct terminal_size size)
{
    frame_put_int(request, GUEST_COLS, size.cols);
    frame_put_int(request, GUEST_ROWS, size.rows);
}

static struct frame_writer begin_about(struct operation *op, enum guest_frame type,
                                       struct process_selector which)
{
    struct frame_writer request = operation_begin(op, type);
    frame_put_int(request, GUEST_PID, which.pid);
    frame_put_str(request, GUEST_TAG, which.tag);
    return request;
}

static int await_start(struct operation *op, int64_t *pid, struct error *err)
{
    struct frame started;
    if (operation_expect(op, GUEST_STARTED, &started, err) < 0)
        return -1;
    *pid = frame_int(&started, GUEST_PID, 0);
    return 0;
}

/* SDKs run everything as `bash -l -c COMMAND`, of which only the last is worth reading. */
static void log_start(const struct operation *op, const struct process_spec *spec)
{
    size_t count = json_array_size(spec->args);
    bool by_shell = count == 3 && text_equal(spec->program, PROCESS_SHELL) &&
                    text_equal(json_string_value(json_array_get(spec->args, 1)), "-c");
    auto_buf struct buf words = BUF(KIB);
    buf_printf(&words, "%.256s", by_shell ? "" : spec->program);
    for (size_t i = by_shell ? 2 : 0; i < count; i++)
        buf_printf(&words, "%s%.256s", words.len ? " " : "",
                   json_string_value(json_array_get(spec->args, i)));
    journal_note(op->box, "command %" PRId64 " started: %s", op->started_pid, buf_str(&words));
}

static const char *cause_of(const struct process_end *end)
{
    return end->timed_out ? ", at its timeout" : end->out_of_memory ? ", out of memory" : "";
}

static void log_end(const struct operation *op, const struct process_end *end)
{
    const char *cause = cause_of(end);
    journal_add(op->box, *cause, "command %" PRId64 " %s %d%s", op->started_pid,
                end->signal_number ? "was killed by signal" : "exited with status",
                end->signal_number ? end->signal_number : end->exit_code, cause);
}

int process_start(struct operation *op, const struct process_spec *spec, int64_t *pid,
                  struct error *err)
{
    if (process_check_env(spec->env, err) < 0)
        return -1;

    struct frame_writer request = operation_begin(op, GUEST_START);
    frame_put_str(request, GUEST_PROGRAM, spec->program);
    for (size_t i = 0; i < json_array_size(spec->args); i++)
        frame_put_str(request, GUEST_ARG, json_string_value(json_array_get(spec->args, i)));
    const struct sandbox_info *info = sandbox_info(op->box);
    frame_put_str(request, GUEST_PATH, spec->cwd && *spec->cwd ? spec->cwd : info->spec.workdir);
    frame_put_str(request, GUEST_TAG, spec->tag);
    frame_put_int(request, GUEST_STDIN, spec->with_stdin);
    frame_put_int(request, GUEST_TIMEOUT_MS, spec->timeout_ms);
    if (spec->with_terminal)
        put_size(request, spec->size);

    put_variable(request, GUEST_BASE_ENV, "E2B_SANDBOX", "true");
    put_variable(request, GUEST_BASE_ENV, "E2B_SANDBOX_ID", info->id);
    put_variable(request, GUEST_BASE_ENV, "E2B_TEMPLATE_ID", info->spec.template_name);
    if (network_needs_trust(op->box))
        put_trust(request);
    put_env(request, GUEST_BASE_ENV, info->spec.env);
    put_env(request, GUEST_BASE_ENV, spec->hidden_env);
    put_env(request, GUEST_ENV, spec->env);
    if (await_start(op, pid, err) < 0)
        return -1;
    op->started_pid = spec->is_quiet ? 0 : *pid;
    if (!spec->is_quiet)
        log_start(op, spec);
    return 0;
}

int process_attach(struct operation *op, struct process_selector which, int64_t *pid,
                   struct error *err)
{
    begin_about(op, GUEST_ATTACH, which);
    return await_start(op, pid, err);
}

int process_follow(struct operation *op, struct process_output *output, struct process_end *end,
                   struct error *err)
{
    struct frame frame;
    if (operation_next(op, &frame, err) < 0)
        return -1;
    if (frame.type == GUEST_EXITED) {
        *end = (struct process_end){
            .exit_code = (uint8_t)frame_int(&frame, GUEST_EXIT_CODE, 0),
            .signal_number = (int)((uint64_t)frame_int(&frame, GUEST_SIGNAL_NUMBER, 0) % NSIG),
            .timed_out = frame_int(&frame, GUEST_TIMED_OUT, false),
            .out_of_memory = frame_int(&frame, GUEST_OUT_OF_MEMORY, false),
        };
        if (op->started_pid)
            log_end(op, end);
        return 0;
    }

    int64_t stream = frame_int(&frame, GUEST_STREAM, STREAM_STDIN);
    struct field bytes = frame_bytes(&frame, FIELD_BYTES);
    if (frame.type != FRAME_DATA || stream < STREAM_STDOUT || stream > STREAM_TERMINAL)
        return operation_unexpected(err);
    *output = (struct process_output){(enum stream)stream, {bytes.value, bytes.len}};
    return 1;
}

int process_finish(struct operation *op, const struct process_listener *listener,
                   struct process_end *end, struct error *err)
{
    struct process_output output;
    int result;
    while ((result = process_follow(op, &output, end, err)) > 0)
        if (listener)
            listener->hear(&output, listener->context);
    return result;
}

int process_run(struct operation *op, const struct process_spec *spec,
                const struct process_listener *listener, struct process_end *end, struct error *err)
{
    int64_t pid;
    return process_start(op, spec, &pid, err) < 0 ? -1 : process_finish(op, listener, end, err);
}

int process_check_end(const struct process_end *end, struct error *err)
{
    const char *cause = cause_of(end);
    if (end->signal_number)
        return error_set(err, ERROR_INVALID, "killed by signal %d%s", end->signal_number, cause);
    return end->exit_code ? error_set(err, ERROR_INVALID, "exit status %d%s", end->exit_code, cause)
                          : 0;
}

json_t *process_shell_args(const char *command)
{
    return json_pack("[sss]", "-l", "-c", command);
}

void process_begin_input(struct operation *op, struct process_selector which)
{
    begin_about(op, GUEST_INPUT, which);
}

int process_write(struct operation *op, enum stream stream, struct span bytes, struct error *err)
{
    size_t at = 0;
    do {
        struct frame_writer data = frame_begin(&op->guest.out, FRAME_DATA);
        frame_put_int(data, GUEST_STREAM, stream);
        frame_put(data, FIELD_BYTES, bytes.bytes + at, MIN(bytes.len - at, FRAME_CHUNK));
        if (operation_send(op, err) < 0)
            return -1;
    } while ((at += FRAME_CHUNK) < bytes.len);
    return 0;
}

int process_end_input(struct operation *op, struct error *err)
{
    frame_begin(&op->guest.out, FRAME_DONE);
    return operation_complete(op, err);
}

int process_close_stdin(struct operation *op, struct process_selector which, struct error *err)
{
    begin_about(op, GUEST_CLOSE_STDIN, which);
    return operation_complete(op, err);
}

int process_signal(struct operation *op, struct process_selector which, int number,
                   struct error *err)
{
    frame_put_int(begin_about(op, GUEST_SIGNAL, which), GUEST_SIGNAL_NUMBER, number);
    return operation_complete(op, err);
}

int process_resize(struct operation *op, struct process_selector which, struct terminal_size size,
                   struct error *err)
{
    put_size(begin_about(op, GUEST_RESIZE, which), size);
    return operation_complete(op, err);
}

int64_t process_count(struct operation *op, struct error *err)
{
    struct frame found;
    operation_begin(op, GUEST_CENSUS);
    return operation_expect(op, GUEST_FOUND, &found, err) < 0
               ? -1
               : MAX(frame_int(&found, GUEST_SIZE, 0), 0);
}

void process_begin_list(struct operation *op)
{
    operation_begin(op, GUEST_LIST);
}

int process_next_listed(struct operation *op, int64_t *pid, struct process_spec *spec,
                        struct error *err)
{
    struct frame frame;
    int result = operation_next(op, &frame, err);
    if (result <= 0)
        return result;
    if (frame.type != GUEST_COMMAND || !frame_str(&frame, GUEST_PROGRAM))
        return operation_unexpected(err);

    *pid = frame_int(&frame, GUEST_PID, 0);
    *spec = (struct process_spec){
        .program = frame_str(&frame, GUEST_PROGRAM),
        .args = json_array(),
        .env = json_object(),
        .cwd = frame_str(&frame, GUEST_PATH),
        .tag = frame_str(&frame, GUEST_TAG),
    };
    frame_foreach (&frame, GUEST_ARG, argument)
        json_array_append_new(spec->args, json_text(argument.value));
    frame_foreach (&frame, GUEST_ENV, pair)
        json_set_pair(spec->env, pair.value, '=');
    return 1;
}
