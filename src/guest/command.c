#include "guest/command.h"

#include <malloc.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include "base/text.h"
#include "guest/backlog.h"
#include "guest/poller.h"
#include "guest/workload.h"

#define ENDED_KEPT 100
#define LINGER_MS 200 /* how long a child that keeps the pipes open may delay a command's end */

/* While a timeout is running the guest wakes this often. If it wakes much later, the sandbox has
 * been frozen, and that time does not count. */
#define TICK_MS 500

/* These two keep the guest within its own memory limit. */
#define BACKLOGS_BUDGET (32 * MIB)
#define DESCRIPTIONS_BUDGET (12 * MIB)

/* The one that started or ended last comes first. */
static TAILQ_HEAD(, command) commands = TAILQ_HEAD_INITIALIZER(commands);

static int64_t next_tick = NEVER;

static enum stream stream_of(const struct command *command, int output)
{
    return command->process.terminal ? STREAM_TERMINAL : output ? STREAM_STDERR : STREAM_STDOUT;
}

static int describe(struct command *command, const struct frame *request, struct error *err)
{
    static const int copied[] = {GUEST_TAG, GUEST_PROGRAM, GUEST_ARG, GUEST_ENV, GUEST_PATH};
    struct frame_writer frame = frame_begin(&command->description, GUEST_COMMAND);
    frame_put_int(frame, GUEST_PID, command->process.pid);
    for (size_t i = 0; i < COUNT(copied); i++)
        frame_foreach (request, copied[i], field)
            frame_put(frame, copied[i], field.value, field.len);

    const char *tag = frame_str(request, GUEST_TAG);
    if (command->description.failed || (tag && !(command->tag = strdup(tag))))
        return error_no_memory(err);
    return 0;
}

static int check_room(const struct frame *request, struct error *err)
{
    size_t used = request->len;
    const struct command *command;
    TAILQ_FOREACH (command, &commands, link)
        used += command->description.len;
    if (used > DESCRIPTIONS_BUDGET)
        return error_set(
            err, ERROR_LIMIT,
            "the running commands' arguments and variables exceed %zu MiB: kill one first",
            DESCRIPTIONS_BUDGET / MIB);
    return 0;
}

int command_start(const struct frame *request, struct client *client, struct error *err)
{
    auto_free struct command *made = malloc(sizeof *made);
    if (!made)
        return error_no_memory(err);
    int64_t timeout_ms = frame_int(request, GUEST_TIMEOUT_MS, 0);
    *made = (struct command){
        .description = BUF(FRAME_MAX),
        .backlogs = {BACKLOG, BACKLOG},
        .kill_at = timeout_ms > 0 ? clock_steady_ms() + timeout_ms : NEVER,
        .oom_kills_before = workload_oom_kills(),
    };
    if (check_room(request, err) < 0 || launch(request, &made->process, err) < 0)
        return -1;

    struct command *command = TAKE(made);
    TAILQ_INSERT_HEAD(&commands, command, link);
    if (describe(command, request, err) < 0) {
        buf_free(&command->description);
        command_signal(command, SIGKILL);
        return -1;
    }
    client_follow(client, command, CLIENT_LISTENING);
    return 0;
}

struct command *command_find(const struct frame *request, bool exited_too, struct error *err)
{
    int64_t pid = frame_int(request, GUEST_PID, 0);
    const char *tag = frame_str(request, GUEST_TAG);
    struct command *command, *exited = NULL;
    TAILQ_FOREACH (command, &commands, link) {
        bool named =
            tag ? command->tag && text_equal(command->tag, tag) : command->process.pid == pid;
        if (!named || command->state == COMMAND_STARTING || command->state == COMMAND_FORGOTTEN)
            continue;
        if (!command->reaped)
            return command;
        if (exited_too && !exited)
            exited = command;
    }

    if (!exited && tag)
        error_fill(err, ERROR_NOT_FOUND, "process with tag %s not found", tag);
    else if (!exited)
        error_fill(err, ERROR_NOT_FOUND, "process with pid %jd not found", (intmax_t)pid);
    return exited;
}

static void tell_start(const struct command *command, struct client *client)
{
    frame_put_int(frame_begin(&client->channel.out, GUEST_STARTED), GUEST_PID,
                  command->process.pid);
}

static void tell_end(const struct command *command, struct client *client)
{
    struct frame_writer frame = frame_begin(&client->channel.out, GUEST_EXITED);
    if (WIFSIGNALED(command->status))
        frame_put_int(frame, GUEST_SIGNAL_NUMBER, WTERMSIG(command->status));
    else
        frame_put_int(frame, GUEST_EXIT_CODE, WEXITSTATUS(command->status));
    frame_put_int(frame, GUEST_TIMED_OUT, command->timed_out);
    frame_put_int(frame, GUEST_OUT_OF_MEMORY, command->out_of_memory);
    client_release(client);
}

void command_attach(struct command *command, struct client *client)
{
    client_follow(client, command, CLIENT_LISTENING);
    tell_start(command, client);
    for (int i = 0; i < 2; i++)
        backlog_deliver(&command->backlogs[i], stream_of(command, i), &client->channel.out);
    if (command->state == COMMAND_ENDED)
        tell_end(command, client);
}

void command_signal(const struct command *command, int number)
{
    /* Early in its start, it has no group of its own. */
    if (kill(-command->process.pid, number) < 0)
        kill(command->process.pid, number);
}

void commands_describe(struct buf *out)
{
    const struct command *command;
    TAILQ_FOREACH (command, &commands, link)
        if (command->state == COMMAND_RUNNING && !command->reaped)
            buf_add(out, command->description.data, command->description.len);
}

void commands_note_exit(pid_t pid, int status)
{
    struct command *command;
    TAILQ_FOREACH (command, &commands, link)
        if (command->process.pid == pid && !command->reaped)
            break;
    if (!command)
        return;

    command->reaped = true;
    command->status = status;
    command->out_of_memory = status != 0 && workload_oom_kills() > command->oom_kills_before;
    command->kill_at = NEVER;
    command->stop_waiting_at = clock_steady_ms() + LINGER_MS;
    for (int i = 0; i < 2; i++) {
        int waiting = FRAME_CHUNK; /* a terminal holds more than it admits to */
        if (!command->process.terminal &&
            ioctl(command->process.outputs[i], FIONREAD, &waiting) < 0)
            waiting = 0;
        command->owed[i] = waiting;
    }
    fd_close(&command->process.input);
}

void commands_shed_memory(void)
{
    struct command *command;
    TAILQ_FOREACH (command, &commands, link) {
        struct client *client;
        LIST_FOREACH (client, &command->followers, among_followers) {
            buf_free(&client->channel.in);
            buf_free(&client->channel.out);
        }
        buf_free(&command->description);
        buf_free(&command->backlogs[0]);
        buf_free(&command->backlogs[1]);
    }
    malloc_trim(0);
}

/* Output is read only as fast as the slowest listener takes it, so the command waits for that. */
static bool listeners_ready(const struct command *command)
{
    const struct client *client;
    LIST_FOREACH (client, &command->followers, among_followers)
        if (client->state == CLIENT_LISTENING && client->channel.out.len > 0)
            return false;
    return true;
}

void commands_prepare(void)
{
    next_tick = NEVER;
    const struct command *command;
    TAILQ_FOREACH (command, &commands, link) {
        if (command->kill_at != NEVER)
            next_tick = MIN(next_tick, MIN(command->kill_at, clock_steady_ms() + TICK_MS));
        poller_want(command->process.report, POLLIN);
        if (command->state == COMMAND_STARTING || !listeners_ready(command))
            continue;
        poller_want(command->process.outputs[0], POLLIN);
        poller_want(command->process.outputs[1], POLLIN);
        if (command->reaped && command->state == COMMAND_RUNNING)
            poller_wake_at(command->stop_waiting_at);
    }
    poller_wake_at(next_tick);
}

static void read_report(struct command *command)
{
    struct error failure;
    ssize_t len = read(command->process.report, &failure, sizeof failure);
    if (len < 0)
        return;
    fd_close(&command->process.report);

    bool failed = len == sizeof failure;
    command->state = failed ? COMMAND_FORGOTTEN : COMMAND_RUNNING;
    struct client *starter = LIST_FIRST(&command->followers);
    if (starter && failed)
        client_finish(starter, &failure);
    else if (starter)
        tell_start(command, starter);
}

static void read_output(struct command *command, int output)
{
    static char bytes[CLIENT_GULP];
    size_t wanted = sizeof bytes;
    struct client *client;
    LIST_FOREACH (client, &command->followers, among_followers) {
        size_t appetite = client->state == CLIENT_LISTENING ? client_appetite(client) : wanted;
        wanted = MIN(wanted, appetite);
    }
    ssize_t len = read(command->process.outputs[output], bytes, wanted);
    if (len == 0 || (len < 0 && errno != EAGAIN))
        fd_close(&command->process.outputs[output]);
    if (len <= 0)
        return;
    command->owed[output] -= len;

    bool heard = false;
    LIST_FOREACH (client, &command->followers, among_followers) {
        if (client->state != CLIENT_LISTENING)
            continue;
        struct frame_writer frame = frame_begin(&client->channel.out, FRAME_DATA);
        frame_put_int(frame, GUEST_STREAM, stream_of(command, output));
        frame_put(frame, FIELD_BYTES, bytes, (size_t)len);
        heard = true;
    }
    if (!heard && command->state != COMMAND_FORGOTTEN)
        backlog_add(&command->backlogs[output], bytes, (size_t)len);
}

static bool output_settled(const struct command *command, int output)
{
    int fd = command->process.outputs[output];
    return fd < 0 || (clock_steady_ms() >= command->stop_waiting_at &&
                      (command->owed[output] <= 0 || !io_ready(fd, POLLIN)));
}

static void end(struct command *command)
{
    command->state = COMMAND_ENDED;
    buf_free(&command->description);
    TAILQ_REMOVE(&commands, command, link);
    TAILQ_INSERT_HEAD(&commands, command, link);

    for (struct client *client = LIST_FIRST(&command->followers), *next; client; client = next) {
        next = LIST_NEXT(client, among_followers);
        if (client->state == CLIENT_LISTENING)
            tell_end(command, client);
    }
}

static void advance(struct command *command)
{
    if (clock_steady_ms() >= command->kill_at) {
        command->kill_at = NEVER;
        command->timed_out = true;
        command_signal(command, SIGKILL);
    }
    if (poller_found(command->process.report))
        read_report(command);
    for (int i = 0; i < 2 && command->state != COMMAND_STARTING; i++)
        if (poller_found(command->process.outputs[i]))
            read_output(command, i);
    if (command->state == COMMAND_RUNNING && command->reaped && output_settled(command, 0) &&
        output_settled(command, 1))
        end(command);
}

/* Closing a forgotten command's pipes would kill the children that still write to them. */
static bool finished_with(const struct command *command)
{
    return command->state == COMMAND_FORGOTTEN && command->reaped &&
           LIST_EMPTY(&command->followers) && command->process.outputs[0] < 0 &&
           command->process.outputs[1] < 0;
}

static void forget_the_oldest(void)
{
    size_t ended = 0, backlogs = 0;
    for (struct command *command = TAILQ_FIRST(&commands), *next; command; command = next) {
        next = TAILQ_NEXT(command, link);
        if (command->state == COMMAND_ENDED && ++ended > ENDED_KEPT)
            command->state = COMMAND_FORGOTTEN;
        for (int i = 0; i < 2; i++) {
            backlogs += command->backlogs[i].capacity;
            if (backlogs > BACKLOGS_BUDGET || command->state == COMMAND_FORGOTTEN)
                buf_free(&command->backlogs[i]);
        }
        if (finished_with(command)) {
            TAILQ_REMOVE(&commands, command, link);
            buf_free(&command->description);
            free(command->tag);
            free(command);
        }
    }
}

void commands_advance(void)
{
    int64_t late_ms = next_tick == NEVER ? 0 : clock_steady_ms() - next_tick;
    for (struct command *command = TAILQ_FIRST(&commands), *next; command; command = next) {
        next = TAILQ_NEXT(command, link);
        if (late_ms > TICK_MS && command->kill_at != NEVER)
            command->kill_at += late_ms;
        advance(command);
    }
    forget_the_oldest();
}
