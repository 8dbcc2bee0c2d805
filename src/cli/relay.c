/* Either stream may block for ever, so each has a thread and a connection of its own. The main
 * thread stays free for signals. */
#include "cli/relay.h"

#include <signal.h>

#include "base/io.h"
#include "base/notice.h"
#include "cli/signals.h"
#include "cli/terminal.h"
#include "client/chore.h"

#define INPUT_CHUNK (256 * KIB)
#define END_OF_TEXT "\x04"

/* A program may ignore the signals that it is passed, but the user must be able to get away. */
#define STOP_PATIENCE_MS 10000
#define STOP_REQUESTS_MAX 3

struct link {
    const struct relay *relay;
    struct program program;
    struct client *control, *reader, *writer;
    struct terminal terminal;
    struct program_end end;
    bool ended;
    int stop_requests;
    int stop_signal;
    int64_t give_up_at;
};

/* Returns the exit status. */
static int carry_output(struct chore *chore, struct error *err)
{
    struct link *link = chore->context;
    struct buf *errors = link->relay->errors;
    client_interrupt_on(link->reader, chore->stop, 0);

    auto_buf struct buf bytes = BUF(16 * MIB);
    int stream;
    while ((stream = program_read(link->reader, &link->program, &bytes, &link->end, err)) > 0) {
        int fd = stream == STDOUT_FILENO ? link->relay->output : STDERR_FILENO;
        if (stream == STDERR_FILENO && errors)
            buf_add(errors, bytes.data, MIN(bytes.len, errors->limit - errors->len));
        else if (chore_write(chore, fd, bytes.data, bytes.len) < 0)
            return errno == EPIPE ? 128 + SIGPIPE : error_system(err, "writing the output");
        buf_clear(&bytes);
    }
    link->ended = stream == 0;
    if (stream < 0 && err->kind == ERROR_CLOSED)
        return error_wrap(err, "lost the command, which may still be running");
    return link->ended ? link->end.status : -1;
}

/* A terminal cannot be closed. Ctrl-D ends its input, but after part of a line it takes two. */
static int end_input(const struct link *link, bool mid_line, struct error *err)
{
    if (!link->program.has_terminal)
        return program_close_input(link->writer, &link->program, err);
    return program_write(link->writer, &link->program, END_OF_TEXT END_OF_TEXT, 1 + mid_line, err);
}

static int carry_input(struct chore *chore, struct error *err)
{
    const struct link *link = chore->context;
    client_interrupt_on(link->writer, chore->stop, 0);
    auto_free char *bytes = malloc(INPUT_CHUNK);
    if (!bytes)
        return error_no_memory(err);

    ssize_t len;
    bool mid_line = false;
    while ((len = chore_read(chore, link->relay->input, bytes, INPUT_CHUNK)) > 0 &&
           program_write(link->writer, &link->program, bytes, (size_t)len, err) == 0)
        mid_line = bytes[len - 1] != '\n';

    /* A terminal that has hung up gives EIO, and the stdin that nohup leaves gives EBADF. */
    if (len < 0 && errno != EIO && errno != EBADF)
        return error_system(err, "reading the input");
    if (len <= 0 && end_input(link, mid_line, err) == 0)
        return 0;
    /* These are how the server says that the program has exited or has closed its input, as it
     * may. And if the whole sandbox has ended, the output will tell. */
    bool unwanted = err->kind == ERROR_NOT_FOUND || err->kind == ERROR_INTERNAL;
    return unwanted || err->kind == ERROR_NOT_RUNNING ? 0 : error_wrap(err, "sending the input");
}

/* In this and the next, a call fails if the program has just ended, which the output will tell. */
static void pass_signal(struct link *link, int number)
{
    if (number == SIGINT || number == SIGTERM || number == SIGHUP) {
        link->stop_signal = number;
        link->stop_requests++;
    }
    if (number == SIGTERM || number == SIGHUP)
        link->give_up_at = MIN(link->give_up_at, clock_steady_ms() + STOP_PATIENCE_MS);

    struct error ignored;
    if (link->stop_requests >= STOP_REQUESTS_MAX)
        link->give_up_at = 0;
    else
        program_signal(link->control, &link->program, number, &ignored);
}

static void follow_terminal(struct link *link, int number)
{
    struct error ignored;
    if (number == SIGTSTP) {
        bool was_raw = link->terminal.raw;
        terminal_restore(&link->terminal);
        signals_suspend();
        if (was_raw)
            terminal_make_raw(&link->terminal, &ignored);
    }
    if (link->program.has_terminal)
        program_resize(link->control, &link->program, terminal_size(), &ignored);
}

static int supervise(struct link *link, int terminal_signals, struct error *err)
{
    auto_chore struct chore output = CHORE(carry_output, link);
    auto_chore struct chore input = CHORE(carry_input, link);
    if (chore_start(&output, err) < 0 || (link->relay->input >= 0 && chore_start(&input, err) < 0))
        return -1;

    while (clock_steady_ms() < link->give_up_at) {
        struct pollfd fds[] = {{.fd = output.done, .events = POLLIN},
                               {.fd = input.done, .events = POLLIN},
                               {.fd = link->relay->signals, .events = POLLIN},
                               {.fd = terminal_signals, .events = POLLIN}};
        if (poll(fds, COUNT(fds), clock_poll_timeout(link->give_up_at)) < 0 && errno != EINTR)
            return error_system(err, "waiting for the command");
        if (fds[0].revents)
            return chore_join(&output, err);
        if (fds[1].revents && chore_join(&input, err) < 0)
            return -1;
        if (fds[2].revents)
            pass_signal(link, signals_take(link->relay->signals));
        if (fds[3].revents)
            follow_terminal(link, signals_take(terminal_signals));
    }
    return 128 + link->stop_signal;
}

/* Says what the status alone would not, now that the terminal is back to normal. */
static int conclude(struct link *link, int status, const struct error *failure)
{
    struct error ignored;
    terminal_restore(&link->terminal);

    if (link->ended)
        return link->end.status;

    /* A signal would undo the pause of a sandbox that wakes on traffic. */
    bool stopped = status < 0 && failure->kind == ERROR_NOT_RUNNING;
    if (link->program.pid > 0 && !stopped)
        program_signal(link->control, &link->program, SIGKILL, &ignored);
    if (status < 0 && failure->kind == ERROR_TIMEOUT && link->relay->spec.timeout_ms) {
        notice("the command timed out after %jd s", (intmax_t)link->relay->spec.timeout_ms / 1000);
        return EXIT_TIMED_OUT;
    }
    return status;
}

int relay_run(struct client *client, const struct relay *relay, struct error *err)
{
    int early_signal = signals_take(relay->signals);
    if (early_signal)
        return 128 + early_signal;

    auto_fd int terminal_signals = signals_hold_terminal(err);
    auto_client struct client *reader = terminal_signals < 0 ? NULL : client_clone(client, err);
    auto_client struct client *writer = reader ? client_clone(client, err) : NULL;
    if (!writer)
        return -1;

    struct link link = {
        .relay = relay, .control = client, .reader = reader, .writer = writer, .give_up_at = NEVER};
    struct program_spec spec = relay->spec;
    spec.has_input = relay->input >= 0;
    spec.size = terminal_size();
    bool raw = spec.has_terminal && relay->input == STDIN_FILENO && isatty(STDIN_FILENO);
    if (raw && terminal_make_raw(&link.terminal, err) < 0)
        return -1;
    int status = program_start(reader, relay->box, &spec, &link.program, err) < 0
                     ? -1
                     : supervise(&link, terminal_signals, err);
    return conclude(&link, status, err);
}
