#include "guest/watcher.h"

#include <sys/socket.h>

#include "base/text.h"
#include "guest/watch.h"

#define QUEUE_MAX (8 * MIB)

static struct watcher {
    char id[32]; /* empty in a free slot */
    int link;
} watchers[64];

static struct watch watch; /* in a job */

int watcher_stream(struct job *job, struct error *err)
{
    if (watch_open(&watch, job, err) < 0)
        return -1;
    frame_begin(&job->gateway->out, GUEST_STARTED);

    const struct wait while_wanted = {.deadline = NEVER, .caller = job->gateway->fd};
    for (int more = 1; more >= 0; more = watch_collect(&watch, &job->gateway->out, err))
        if (channel_flush(job->gateway, WAIT_FOREVER, err) < 0 ||
            (!more && io_wait(watch.fd, POLLIN, while_wanted, err) < 0))
            break;
    return -1;
}

/* Runs until pid 1 closes the link, or until a failure has been reported to a poll. */
static int queue_changes(struct job *job, struct error *err)
{
    if (watch_open(&watch, job, err) < 0)
        return -1;
    struct channel *gateway = job->gateway;
    channel_finish(gateway, NULL, WAIT_FOREVER);
    channel_close(gateway);

    gateway->out.limit = QUEUE_MAX;
    for (int state = 0;;) {
        struct pollfd fds[] = {{.fd = job->link, .events = POLLIN},
                               {.fd = state < 0 ? -1 : watch.fd, .events = POLLIN}};
        poll(fds, COUNT(fds), -1);

        /* A poll must see every change made before it. */
        while (state >= 0 && (state = watch_collect(&watch, &gateway->out, err)) > 0)
            continue;
        if (!fds[0].revents)
            continue;
        if ((gateway->fd = io_receive_fd(job->link)) < 0 || state < 0)
            return state;
        channel_finish(gateway, NULL, WAIT_FOREVER);
        channel_close(gateway);
    }
}

static void forget(struct watcher *watcher)
{
    fd_close(&watcher->link);
    watcher->id[0] = '\0';
}

static bool is_alive(struct watcher *watcher)
{
    if (watcher->id[0] && io_ready(watcher->link, POLLIN)) /* its job has ended */
        forget(watcher);
    return watcher->id[0];
}

static struct watcher *find(const struct frame *request, struct error *err)
{
    const char *id = frame_str(request, GUEST_WATCHER);
    for (size_t i = 0; id && i < COUNT(watchers); i++)
        if (text_equal(watchers[i].id, id) && is_alive(&watchers[i]))
            return &watchers[i];
    error_fill(err, ERROR_NOT_FOUND, "watcher with id %s not found", id ? id : "");
    return NULL;
}

int watcher_create(const struct frame *request, struct client *client, struct error *err)
{
    const char *id = frame_str(request, GUEST_WATCHER);
    struct watcher *watcher = watchers;
    while (watcher < watchers + COUNT(watchers) && is_alive(watcher))
        watcher++;
    if (watcher == watchers + COUNT(watchers))
        return error_set(err, ERROR_LIMIT, "the sandbox has %zu watchers already: stop one first",
                         COUNT(watchers));
    if (!id || !*id)
        return error_set(err, ERROR_INVALID, "a watcher needs an id");

    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_system(err, "making a socket pair");
    auto_fd int theirs = ends[1];
    watcher->link = ends[0];
    text_format(watcher->id, sizeof watcher->id, "%s", id);
    return job_start(queue_changes, request, &client->channel, theirs, err);
}

int watcher_poll(const struct frame *request, struct client *client, struct error *err)
{
    const struct watcher *watcher = find(request, err);
    if (!watcher)
        return -1;
    if (io_send_fd(watcher->link, client->channel.fd, MSG_DONTWAIT) < 0)
        return error_system(err, "reaching the watcher");
    channel_close(&client->channel);
    return 0;
}

int watcher_remove(const struct frame *request, struct client *client, struct error *err)
{
    struct watcher *watcher = find(request, err);
    if (!watcher)
        return -1;
    forget(watcher);
    return 0;
}
