#include "guest/serve.h"

#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "guest/activity.h"
#include "guest/command.h"
#include "guest/descendants.h"
#include "guest/poller.h"
#include "guest/port.h"
#include "guest/survey.h"
#include "guest/tracker.h"
#include "guest/transfer.h"
#include "guest/tree.h"
#include "guest/trust.h"
#include "guest/unpack.h"
#include "guest/volume.h"
#include "guest/watcher.h"

#define MAX_CLIENTS 2048

static const struct {
    int type;
    control_handler *here;
    job_handler *in_child;
} requests[] = {
    {GUEST_START, .here = command_start},
    {GUEST_ATTACH, .here = control_attach},
    {GUEST_LIST, .here = control_list},
    {GUEST_INPUT, .here = control_input},
    {GUEST_CLOSE_STDIN, .here = control_close_stdin},
    {GUEST_SIGNAL, .here = control_signal},
    {GUEST_RESIZE, .here = control_resize},
    {GUEST_STAT, .in_child = tree_stat},
    {GUEST_MAKE_DIR, .in_child = tree_make_dir},
    {GUEST_MOVE, .in_child = tree_move},
    {GUEST_REMOVE, .in_child = tree_remove},
    {GUEST_LIST_DIR, .in_child = tree_list},
    {GUEST_READ, .in_child = transfer_read},
    {GUEST_WRITE, .in_child = transfer_write},
    {GUEST_WATCH, .in_child = watcher_stream},
    {GUEST_WATCHER_CREATE, .here = watcher_create},
    {GUEST_WATCHER_POLL, .here = watcher_poll},
    {GUEST_WATCHER_REMOVE, .here = watcher_remove},
    {GUEST_PUT, .in_child = volume_put},
    {GUEST_PUT_DIR, .in_child = volume_make_dir},
    {GUEST_ALTER, .in_child = volume_change},
    {GUEST_ERASE, .in_child = volume_remove},
    {GUEST_UNPACK_LAYER, .in_child = unpack_layer},
    {GUEST_UNPACK_COPY, .in_child = unpack_copy},
    {GUEST_TRUST, .in_child = trust_add},
    {GUEST_CHANGES, .here = tracker_ask},
    {GUEST_READ_MANY, .in_child = survey_read_many},
    {GUEST_RESOLVE, .in_child = tree_resolve},
    {GUEST_CENSUS, .here = control_census},
    {GUEST_DIAL, .in_child = port_relay},
    {GUEST_PROCESSES, .in_child = activity_processes},
    {GUEST_PORTS, .in_child = activity_ports},
};

static LIST_HEAD(, client) clients = LIST_HEAD_INITIALIZER(clients);
static size_t client_count;

static int dispatch(const struct frame *request, struct client *client, struct error *err)
{
    bool understood = frame_int(request, GUEST_VERSION, 0) == GUEST_PROTOCOL;
    for (size_t i = 0; i < COUNT(requests); i++) {
        if (!understood || requests[i].type != request->type)
            continue;
        return requests[i].here
                   ? requests[i].here(request, client, err)
                   : job_start(requests[i].in_child, request, &client->channel, -1, err);
    }
    return error_set(
        err, ERROR_UNSUPPORTED,
        "this sandbox was started by a release of hutch that cannot do that: create a new one");
}

static void take_request(struct client *client)
{
    struct error err;
    struct frame request;
    int result = channel_try_receive(&client->channel, &request, &err);
    if (result == 0)
        return;
    if (result > 0)
        result = dispatch(&request, client, &err);
    if (client->state == CLIENT_NEW)
        client_finish(client, result < 0 ? &err : NULL);
    if (client->state != CLIENT_FEEDING)
        buf_free(&client->channel.in);
}

static void prepare(const struct client *client)
{
    if (client->state == CLIENT_FEEDING || client->state == CLIENT_KILLING)
        control_prepare(client);
    poller_want(client->channel.fd, (short)((client->state == CLIENT_NEW ? POLLIN : 0) |
                                            (client->channel.out.len ? POLLOUT : 0)));
}

static void advance(struct client *client)
{
    struct channel *channel = &client->channel;
    if (client->state == CLIENT_NEW)
        take_request(client);
    if (client->state == CLIENT_FEEDING || client->state == CLIENT_KILLING)
        control_advance(client);

    struct error err;
    int sent = channel->fd < 0 ? -1 : channel_try_flush(channel, &err);
    if (sent > 0 && channel->out.capacity > 2 * FRAME_CHUNK)
        buf_free(&channel->out);
    if (sent > 0 && client->state == CLIENT_LEAVING && client->is_roomy &&
        shutdown(channel->fd, SHUT_WR) == 0)
        client->state = CLIENT_DRAINING;
    if (sent < 0 || (sent > 0 && client->state == CLIENT_LEAVING) ||
        poller_found(channel->fd) & POLLHUP) {
        LIST_REMOVE(client, among_all);
        client_count--;
        client_free(client);
    }
}

static void accept_client(int listener)
{
    auto_fd int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    struct client *client = fd < 0 ? NULL : malloc(sizeof *client);
    if (!client) {
        if (errno != EAGAIN) /* out of descriptors or memory: do not spin */
            clock_sleep_ms(10);
        return;
    }
    *client = (struct client){.channel = CHANNEL(fd_take(&fd))};
    LIST_INSERT_HEAD(&clients, client, among_all);
    client_count++;
}

/* Pid 1 takes it only from outside its namespace, all of which ends when it does. */
static bool is_order_to_stop(const struct signalfd_siginfo *notice)
{
    return notice->ssi_signo == SIGTERM && (getpid() != 1 || notice->ssi_pid == 0);
}

static void reap(int exits)
{
    struct signalfd_siginfo notice;
    while (read(exits, &notice, sizeof notice) > 0)
        if (is_order_to_stop(&notice))
            _exit(getpid() != 1 && descendants_end() < 0);
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        commands_note_exit(pid, status);
}

void serve(int listener, int exits)
{
    for (;;) {
        struct client *client, *next;
        poller_want(exits, POLLIN);
        poller_want(client_count < MAX_CLIENTS ? listener : -1, POLLIN);
        LIST_FOREACH (client, &clients, among_all)
            prepare(client);
        commands_prepare();
        poller_wait();

        /* First, so that no new client has the number of a descriptor that has just hung up. */
        if (poller_found(listener))
            accept_client(listener);
        if (poller_found(exits))
            reap(exits);
        commands_advance();
        for (client = LIST_FIRST(&clients); client; client = next) {
            next = LIST_NEXT(client, among_all);
            advance(client);
        }
    }
}
