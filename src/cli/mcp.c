/* `hutch mcp`: MCP's stdio transport, in front of the server's /mcp.
 *
 * Signals are left to end it: its connections then close, which is what cancels a call. */
#include <signal.h>

#include "base/io.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/dial.h"
#include "cli/errand.h"
#include "cli/selection.h"
#include "cli/summon.h"

/* More than the server takes, so that its refusal of a long request can be given the id. */
#define LINE_MAX_LEN (64 * MIB)
#define RUNNING_MAX 64
#define WAITING_MAX 1024
#define LAST_CALLS_MS 5000

struct switchboard {
    struct errand_route route;
    TAILQ_HEAD(, errand) waiting;
    size_t waiting_count, running_count;
    struct errand *running[RUNNING_MAX];
    struct buf line;  /* so far */
    int64_t deadline; /* NEVER until the input ends */
};

static struct errand *take_waiting(struct switchboard *board, struct errand *errand)
{
    TAILQ_REMOVE(&board->waiting, errand, link);
    board->waiting_count--;
    return errand;
}

static void switchboard_free(struct switchboard *board)
{
    for (size_t i = 0; i < board->running_count; i++)
        errand_interrupt(board->running[i]);
    for (size_t i = 0; i < board->running_count; i++)
        errand_free(board->running[i]);
    for (struct errand *errand = TAILQ_FIRST(&board->waiting), *next; errand; errand = next) {
        next = TAILQ_NEXT(errand, link);
        errand_free(errand);
    }
    buf_free(&board->line);
}

/* Returns whether the message cancels a call of ours, and so need go no further. */
static bool withdraw(struct switchboard *board, const json_t *message)
{
    if (!text_equal(call_text(message, "method"), "notifications/cancelled") ||
        json_object_get(message, "id"))
        return false;
    const json_t *id = json_object_get(json_object_get(message, "params"), "requestId");
    for (size_t i = 0; i < board->running_count; i++) {
        if (json_equal(json_object_get(board->running[i]->message, "id"), id)) {
            errand_withdraw(board->running[i]);
            return true;
        }
    }
    struct errand *errand;
    TAILQ_FOREACH (errand, &board->waiting, link) {
        if (json_equal(json_object_get(errand->message, "id"), id)) {
            errand_free(take_waiting(board, errand));
            return true;
        }
    }
    return false;
}

static int end_line(struct switchboard *board, struct error *err)
{
    if (!board->line.failed && strspn(buf_str(&board->line), " \t\r") == board->line.len) {
        buf_clear(&board->line);
        return 0;
    }
    struct errand *errand = errand_new(&board->route, &board->line);
    if (!errand)
        return error_no_memory(err);
    if (withdraw(board, errand->message)) {
        errand_free(errand);
        return 0;
    }
    TAILQ_INSERT_TAIL(&board->waiting, errand, link);
    board->waiting_count++;
    return 0;
}

static int read_input(struct switchboard *board, struct error *err)
{
    char bytes[64 * KIB];
    ssize_t len = read(STDIN_FILENO, bytes, sizeof bytes);
    if (len < 0)
        return errno == EINTR || errno == EAGAIN ? 0 : error_system(err, "reading the input");
    if (len == 0) {
        board->deadline = clock_steady_ms() + LAST_CALLS_MS;
        return end_line(board, err);
    }
    for (const char *at = bytes, *end = bytes + len; at < end;) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        buf_add(&board->line, at, (size_t)((newline ? newline : end) - at));
        if (newline && end_line(board, err) < 0)
            return -1;
        at = newline ? newline + 1 : end;
    }
    return 0;
}

static int refuse(struct errand *errand, const struct error *reason, struct error *err)
{
    int result = errand_refuse(errand, reason, err);
    errand_free(errand);
    return result;
}

static int start_waiting(struct switchboard *board, struct error *err)
{
    while (board->waiting_count > 0 && board->running_count < RUNNING_MAX) {
        struct error reason;
        struct errand *errand = take_waiting(board, TAILQ_FIRST(&board->waiting));
        if (chore_start(&errand->chore, &reason) == 0)
            board->running[board->running_count++] = errand;
        else if (refuse(errand, &reason, err) < 0)
            return -1;
    }
    return 0;
}

/* Waits for input or for errands to finish, and deals with that. */
static int turn(struct switchboard *board, struct error *err)
{
    bool wants_input = board->deadline == NEVER && board->waiting_count < WAITING_MAX;
    size_t count = board->running_count;
    struct pollfd fds[RUNNING_MAX + 1];
    for (size_t i = 0; i < count; i++)
        fds[i] = (struct pollfd){.fd = board->running[i]->chore.done, .events = POLLIN};
    fds[count] = (struct pollfd){.fd = wants_input ? STDIN_FILENO : -1, .events = POLLIN};
    if (poll(fds, count + 1, clock_poll_timeout(board->deadline)) < 0 && errno != EINTR)
        return error_system(err, "waiting for input");

    for (size_t i = count; i-- > 0;) {
        if (!fds[i].revents)
            continue;
        int result = chore_join(&board->running[i]->chore, err);
        errand_free(board->running[i]);
        board->running[i] = board->running[--board->running_count];
        if (result < 0)
            return -1;
    }
    return fds[count].revents && read_input(board, err) < 0 ? -1 : start_waiting(board, err);
}

static int serve(struct switchboard *board, struct error *err)
{
    while (board->deadline == NEVER ||
           (board->running_count > 0 && clock_steady_ms() < board->deadline))
        if (turn(board, err) < 0)
            return -1;

    const struct error too_late = {ERROR_CANCELED, ERRAND_TOO_LATE};
    while (board->waiting_count > 0)
        if (refuse(take_waiting(board, TAILQ_FIRST(&board->waiting)), &too_late, err) < 0)
            return -1;
    return 0;
}

static int mcp(const struct args *args, struct error *err)
{
    auto_buf struct buf path = BUF(32 * KIB);
    if (selection_path(args, &path, err) < 0)
        return -1;

    /* This shows that there are credentials, and starts libcurl before any thread does. */
    auto_client struct client *client =
        summon_server(dial_state_directory(args), err) < 0 ? NULL : dial(args, err);
    if (!client)
        return -1;

    AUTO(switchboard_free)
    struct switchboard board = {
        .route = {dial_state_directory(args), path.data, {.lock = PTHREAD_MUTEX_INITIALIZER}},
        .waiting = TAILQ_HEAD_INITIALIZER(board.waiting),
        .line = BUF(LINE_MAX_LEN),
        .deadline = NEVER,
    };
    if (serve(&board, err) == 0)
        return 0;
    return err->kind == ERROR_CANCELED ? 128 + SIGPIPE : -1;
}

const struct command mcp_command = {
    .name = "mcp",
    .summary = "Give an MCP client a sandbox, over standard input and output",
    .details = "With --mount and no --key, each folder has a sandbox of its own.",
    .syntax = {.options = {selection_options}},
    .run = mcp,
};
