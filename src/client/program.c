#include "client/program.h"

#include <signal.h>

#include "base/clock.h"
#include "base/text.h"
#include "client/rpc.h"

#define SERVICE "/process.Process/"
#define CONTROL_TIMEOUT_MS 10000

static const struct {
    const char *name;
    int fd;
} streams[] = {{"stdout", STDOUT_FILENO}, {"stderr", STDERR_FILENO}, {"pty", STDOUT_FILENO}};

static json_t *describe_terminal(struct winsize size)
{
    return json_pack("{s:{s:i, s:i}}", "size", "cols", size.ws_col, "rows", size.ws_row);
}

static json_t *describe(const struct program_spec *spec, struct error *err)
{
    json_auto_t *arguments = json_array();
    for (size_t i = 1; spec->argv[i]; i++) {
        if (json_array_append_new(arguments, json_string(spec->argv[i])) < 0) {
            error_fill(err, ERROR_INVALID, "argument %zu of the command is not UTF-8", i);
            return NULL;
        }
    }
    return call_pack(err, "{s:{s:s, s:O, s:O*, s:s*}, s:b, s:o*}", "process", "cmd", spec->argv[0],
                     "args", arguments, "envs", spec->variables, "cwd", spec->directory, "stdin",
                     spec->has_input, "pty",
                     spec->has_terminal ? describe_terminal(spec->size) : NULL);
}

static const json_t *event_of(const json_t *message, const char *kind)
{
    return json_object_get(json_object_get(message, "event"), kind);
}

int program_start(struct client *client, const struct remote *box, const struct program_spec *spec,
                  struct program *program, struct error *err)
{
    const struct rpc rpc = {
        .box = box, .path = SERVICE "Start", .user = spec->user, .lifetime_ms = spec->timeout_ms};
    json_auto_t *request = describe(spec, err);
    if (!request || rpc_open(client, &rpc, request, err) < 0)
        return -1;
    json_auto_t *first = rpc_next(client, box, err);
    if (!first)
        return -1;

    json_int_t pid = json_integer_value(json_object_get(event_of(first, "start"), "pid"));
    *program = (struct program){box, pid, spec->has_terminal};
    return pid > 0 ? 0 : error_set(err, ERROR_INTERNAL, "the server did not start the command");
}

/* The protocol names a fatal signal only by its description, or by number if it has none. */
static int signal_described(const char *description)
{
    int64_t given;
    const char *digits = text_after(description, "signal ");
    if (digits && text_to_int(digits, 1, NSIG - 1, &given))
        return (int)given;
    for (int number = 1; number < NSIG; number++)
        if (strcasecmp(description, strsignal(number)) == 0)
            return number;
    return SIGKILL;
}

static void take_end(const json_t *event, struct program_end *end)
{
    const char *status = call_text(event, "status");
    const char *description = text_after(status, "signal: ");
    end->status = description ? 128 + signal_described(description)
                              : (uint8_t)json_integer_value(json_object_get(event, "exitCode"));
}

int program_read(struct client *client, const struct program *program, struct buf *output,
                 struct program_end *end, struct error *err)
{
    for (;;) {
        json_auto_t *message = rpc_next(client, program->box, err);
        if (!message)
            return -1;
        if (event_of(message, "end")) {
            take_end(event_of(message, "end"), end);
            return 0;
        }
        for (size_t i = 0; i < COUNT(streams); i++) {
            const char *encoded = call_text(event_of(message, "data"), streams[i].name);
            if (!*encoded)
                continue;
            if (text_decode_base64(output, encoded, strlen(encoded)))
                return streams[i].fd;
            return buf_check(output, "the command's output", err) < 0
                       ? -1
                       : error_set(err, ERROR_INTERNAL, "the server sent broken base64");
        }
    }
}

int program_run(struct client *client, const struct remote *box, const struct program_spec *spec,
                struct buf *output, struct program_end *end, struct error *err)
{
    struct program program;
    if (program_start(client, box, spec, &program, err) < 0)
        return -1;
    int result;
    while ((result = program_read(client, &program, output, end, err)) > 0)
        continue;
    return result;
}

/* Calls a method on the program. Takes over `value`, which may be NULL, as the member `name`. */
static int control(struct client *client, const struct program *program, const char *path,
                   const char *name, json_t *value, struct error *err)
{
    const struct rpc rpc = {.box = program->box, .path = path, .timeout_ms = CONTROL_TIMEOUT_MS};
    json_auto_t *request =
        call_pack(err, "{s:{s:I}, s:o*}", "process", "pid", program->pid, name, value);
    return request ? rpc_call(client, &rpc, request, NULL, err) : -1;
}

/* Written by hand, since all of a command's input passes through here. */
int program_write(struct client *client, const struct program *program, const void *bytes,
                  size_t len, struct error *err)
{
    auto_buf struct buf message = BUF(8 * MIB);
    buf_printf(&message, "{\"process\":{\"pid\":%jd},\"input\":{\"%s\":\"", (intmax_t)program->pid,
               program->has_terminal ? "pty" : "stdin");
    text_add_base64(&message, bytes, len);
    buf_add_str(&message, "\"}}");
    const struct rpc rpc = {.box = program->box, .path = SERVICE "SendInput", .timeout_ms = NEVER};
    return buf_check(&message, "the input", err) < 0 ? -1 : rpc_send(client, &rpc, &message, err);
}

int program_close_input(struct client *client, const struct program *program, struct error *err)
{
    return control(client, program, SERVICE "CloseStdin", "", NULL, err);
}

int program_signal(struct client *client, const struct program *program, int number,
                   struct error *err)
{
    return control(client, program, SERVICE "SendSignal", "signal", json_integer(number), err);
}

int program_resize(struct client *client, const struct program *program, struct winsize size,
                   struct error *err)
{
    return control(client, program, SERVICE "Update", "pty", describe_terminal(size), err);
}
