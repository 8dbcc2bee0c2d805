#include "guest/control.h"

#include <signal.h>

#include "guest/command.h"
#include "guest/poller.h"
#include "guest/tracker.h"
#include "guest/workload.h"

#define KILL_PATIENCE_MS 1000

int control_attach(const struct frame *request, struct client *client, struct error *err)
{
    struct command *command = command_find(request, true, err);
    if (!command)
        return -1;
    command_attach(command, client);
    return 0;
}

int control_list(const struct frame *request, struct client *client, struct error *err)
{
    commands_describe(&client->channel.out);
    return 0;
}

int control_census(const struct frame *request, struct client *client, struct error *err)
{
    frame_put_int(frame_begin(&client->channel.out, GUEST_FOUND), GUEST_SIZE,
                  workload_process_count() - tracker_is_alive());
    return 0;
}

int control_input(const struct frame *request, struct client *client, struct error *err)
{
    struct command *command = command_find(request, false, err);
    if (!command)
        return -1;
    client_follow(client, command, CLIENT_FEEDING);
    return 0;
}

int control_close_stdin(const struct frame *request, struct client *client, struct error *err)
{
    struct command *command = command_find(request, false, err);
    if (!command)
        return -1;
    if (command->process.terminal)
        return error_set(err, ERROR_INVALID,
                         "a terminal's input cannot be closed: send Ctrl-D (0x04)");
    fd_close(&command->process.input);
    return 0;
}

int control_signal(const struct frame *request, struct client *client, struct error *err)
{
    struct command *command = command_find(request, false, err);
    if (!command)
        return -1;
    int number = (int)frame_int(request, GUEST_SIGNAL_NUMBER, SIGKILL);
    command_signal(command, number);

    /* Whoever kills a command expects to find it gone as soon as they are answered. */
    if (number == SIGKILL) {
        client_follow(client, command, CLIENT_KILLING);
        client->give_up_at = clock_steady_ms() + KILL_PATIENCE_MS;
    }
    return 0;
}

int control_resize(const struct frame *request, struct client *client, struct error *err)
{
    const struct command *command = command_find(request, false, err);
    if (!command)
        return -1;
    if (!command->process.terminal)
        return error_set(err, ERROR_INVALID, "the process has no terminal to resize");
    return launch_resize(command->process.input, request, err);
}

static int check_input(const struct command *command, const struct frame *data, struct error *err)
{
    bool for_terminal = frame_int(data, GUEST_STREAM, STREAM_STDIN) == STREAM_TERMINAL;
    if (for_terminal && !command->process.terminal)
        return error_set(err, ERROR_INTERNAL, "the process has no terminal: send to its stdin");
    if (!for_terminal && command->process.terminal)
        return error_set(err, ERROR_INTERNAL,
                         "the process has a terminal: send to that, not to stdin");
    return 0;
}

/* Returns 1 once all is written, and 0 if the command must read some first. */
static int write_input(const struct command *command, struct field *unwritten, struct error *err)
{
    if (command->reaped)
        return error_set(err, ERROR_NOT_FOUND, "the process has exited");
    if (command->process.input < 0)
        return error_set(err, ERROR_INTERNAL,
                         "stdin is closed, or was not enabled when the process started");

    while (unwritten->len > 0) {
        ssize_t len = write(command->process.input, unwritten->value, unwritten->len);
        if (len < 0)
            return errno == EAGAIN ? 0 : error_system(err, "writing to the process");
        unwritten->value += len;
        unwritten->len -= (size_t)len;
    }
    return 1;
}

/* Returns 1 at the end of the input, and 0 where it would have to wait. */
static int feed(struct client *client, struct error *err)
{
    int result = client->unwritten.len ? write_input(client->command, &client->unwritten, err) : 1;
    while (result > 0) {
        struct frame frame;
        result = channel_try_receive(&client->channel, &frame, err);
        if (result <= 0 || frame.type != FRAME_DATA)
            return result;
        if (check_input(client->command, &frame, err) < 0)
            return -1;
        client->unwritten = frame_bytes(&frame, FIELD_BYTES);
        result = write_input(client->command, &client->unwritten, err);
    }
    return result;
}

void control_prepare(const struct client *client)
{
    if (client->state == CLIENT_KILLING)
        poller_wake_at(client->give_up_at);
    else if (client->unwritten.len == 0)
        poller_want(client->channel.fd, POLLIN);
    else if (client->command->process.input >= 0)
        poller_want(client->command->process.input, POLLOUT);
    else
        poller_wake_at(0);
}

void control_advance(struct client *client)
{
    if (client->state == CLIENT_KILLING) {
        const struct command *command = client->command;
        bool gone = command->reaped && kill(-command->process.pid, 0) < 0;
        if (gone || clock_steady_ms() >= client->give_up_at)
            client_finish(client, NULL);
        return;
    }

    struct error err;
    int result = feed(client, &err);
    if (result != 0)
        client_finish(client, result < 0 ? &err : NULL);
}
