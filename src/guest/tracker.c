#include "guest/tracker.h"

#include "base/text.h"
#include "guest/survey.h"

#include <search.h>
#include <sys/inotify.h>
#include <sys/socket.h>

#define DIRTY_MAX 20000

/* In pid 1. */
static int link_to_job = -1;

/* In the job. */
static struct survey survey;
static void *dirty; /* a tree of names */
static size_t dirty_count;
static struct error failure; /* of the answer that is being given */
static int answer_result;

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

static void mark(const struct inotify_event *event)
{
    char name[PATH_MAX];
    const char *directory = survey_directory(&survey, event->wd);
    survey.is_blind |= event->mask & IN_Q_OVERFLOW || dirty_count == DIRTY_MAX;
    if (event->mask & IN_IGNORED)
        survey_forget(&survey, event->wd);
    if (survey.is_blind || !directory || event->len == 0 ||
        (event->mask & IN_ISDIR && event->mask & IN_ATTRIB) ||
        !text_format(name, sizeof name, "%s/%s", directory, event->name) ||
        tfind(name, &dirty, compare_names))
        return;

    char *kept = strdup(name);
    survey.is_blind = !kept || !tsearch(kept, &dirty, compare_names);
    dirty_count++; /* NOLINT(clang-analyzer-unix.Malloc) */
}

static void take_events(void)
{
    static _Alignas(struct inotify_event) char bytes[64 * KIB];
    for (ssize_t len; (len = read(survey.watches, bytes, sizeof bytes)) > 0;) {
        for (const char *at = bytes; at < bytes + len;) {
            const struct inotify_event *event = (const struct inotify_event *)at;
            mark(event);
            at += sizeof *event + event->len;
        }
        if ((size_t)len < sizeof bytes / 2) /* or a busy writer could keep us here */
            break;
    }
}

static bool has_dirty_ancestor(const char *name)
{
    char above[PATH_MAX];
    text_format(above, sizeof above, "%s", name);
    for (char *slash; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        if (tfind(above, &dirty, compare_names))
            return true;
    }
    return false;
}

static void report_dirty(const void *node, VISIT when, int depth)
{
    const char *name = *(char *const *)node;
    if ((when == postorder || when == leaf) && answer_result == 0 && !has_dirty_ancestor(name))
        answer_result = survey_report(&survey, name, &failure);
}

static int answer(struct error *err)
{
    take_events();
    answer_result = survey_open_root(&survey, &failure);
    if (answer_result == 0 && survey.is_blind) {
        survey.is_blind = false;
        answer_result = survey_report(&survey, "", &failure);
    } else if (answer_result == 0) {
        twalk(dirty, report_dirty);
    }
    tdestroy(TAKE(dirty), free);
    dirty_count = 0;
    *err = failure;
    return answer_result;
}

/* Runs until pid 1 closes the link, or an answer fails. */
static int track(struct job *job, struct error *err)
{
    survey = (struct survey){.job = job,
                             .watches = inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
                             .root = -1,
                             .is_blind = true};
    frame_foreach (job->request, GUEST_NAME, name)
        if (survey.skipped_count < COUNT(survey.skipped))
            survey.skipped[survey.skipped_count++] = name.value;

    struct channel *gateway = job->gateway;
    while (answer(err) == 0) {
        channel_finish(gateway, NULL, WAIT_FOREVER);
        fd_close(&gateway->fd);
        buf_free(&gateway->out);
        gateway->sent = 0;

        struct pollfd fds[] = {{job->link, POLLIN, 0}, {survey.watches, POLLIN, 0}};
        while (poll(fds, COUNT(fds), -1) < 0 || !fds[0].revents)
            take_events();
        if ((gateway->fd = io_receive_fd(job->link)) < 0)
            return 0;
    }
    return -1;
}

bool tracker_is_alive(void)
{
    if (io_ready(link_to_job, POLLIN))
        fd_close(&link_to_job);
    return link_to_job >= 0;
}

int tracker_ask(const struct frame *request, struct client *client, struct error *err)
{
    if (!frame_int(request, GUEST_FORCE, false) && tracker_is_alive() &&
        io_send_fd(link_to_job, client->channel.fd, MSG_DONTWAIT) == 0) {
        channel_close(&client->channel);
        return 0;
    }

    int ends[2];
    fd_close(&link_to_job);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_system(err, "making a socket pair");
    auto_fd int theirs = ends[1];
    link_to_job = ends[0];
    return job_start(track, request, &client->channel, theirs, err);
}
