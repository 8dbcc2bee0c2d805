#include "guest/tracker.h"

#include "base/file.h"
#include "base/text.h"
#include "guest/survey.h"

#include <search.h>
#include <sys/fsuid.h>
#include <sys/inotify.h>
#include <sys/socket.h>

#define NAMES_MAX 20000

/* In pid 1. */
static int link_to_job = -1;

/* In the job. */
static struct survey survey;
static void *dirty;   /* a tree of names */
static void *written; /* the same, of files that must be read even if their stamps have not moved */
static size_t name_count;
static struct error failure; /* of the answer that is being given */
static int answer_result;

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

static void add_name(void **names, const char *name)
{
    if (tfind(name, names, compare_names))
        return;
    char *kept = name_count++ < NAMES_MAX ? strdup(name) : NULL;
    survey.is_blind |= !kept || !tsearch(kept, names, compare_names);
} /* NOLINT(clang-analyzer-unix.Malloc) */

static void mark(const struct inotify_event *event)
{
    char name[PATH_MAX];
    const char *directory = survey_directory(&survey, event->wd);
    survey.is_blind |= (event->mask & IN_Q_OVERFLOW) != 0;
    survey.has_linked_change |= !directory && event->mask & (IN_MODIFY | IN_ATTRIB);
    if (event->mask & IN_IGNORED)
        survey_forget(&survey, event->wd);
    else if (directory && event->len > 0 &&
             text_format(name, sizeof name, "%s/%s", directory, event->name))
        add_name(event->mask & (IN_MODIFY | IN_CLOSE_WRITE) ? &written : &dirty, name);
}

/* Root here may not trace others' processes, and so may read their maps only as their owner. */
static FILE *open_maps(const char *pid)
{
    char path[64];
    struct stat status;
    text_format(path, sizeof path, "/proc/%s/maps", pid);
    if (stat(path, &status) < 0)
        return NULL;
    gid_t group = (gid_t)setfsgid(status.st_gid);
    uid_t user = (uid_t)setfsuid(status.st_uid);
    FILE *maps = fopen(path, "re");
    setfsuid(user);
    setfsgid(group);
    return maps;
}

/* A write through a shared mapping raises no event, and only the first write to each page moves the
 * stamp. */
static void mark_mapped_by(const char *pid)
{
    char line[PATH_MAX + 128];
    FILE *maps = open_maps(pid);
    while (maps && fgets(line, sizeof line, maps)) {
        line[strcspn(line, "\n")] = '\0';
        const char *access = strchr(line, ' '), *file = strchr(line, '/');
        const char *name = file ? text_after(file, survey.job->path.text) : NULL;
        if (name && access && (text_after(access, " rw-s") || text_after(access, " rwxs")) &&
            text_is_plain_path(name))
            add_name(&written, name);
    }
    if (maps)
        fclose(maps);
}

static void mark_mapped(void)
{
    auto_dir DIR *listing = opendir("/proc");
    for (const char *name; listing && (name = file_next_name(listing));)
        if (text_made_of(name, TEXT_DIGITS, 10))
            mark_mapped_by(name);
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

static void report(const char *name)
{
    if (answer_result == 0)
        answer_result = survey_report(&survey, name, &failure);
}

static void report_written(const void *node, VISIT when, int depth)
{
    if (when == postorder || when == leaf)
        report(*(char *const *)node);
}

static void report_dirty(const void *node, VISIT when, int depth)
{
    const char *name = *(char *const *)node;
    if (!tfind(name, &written, compare_names) && !has_dirty_ancestor(name))
        report_written(node, when, depth);
}

static int answer(struct error *err)
{
    take_events();
    answer_result = survey_open_root(&survey, &failure);
    twalk(written, report_written);
    if (!survey.is_blind)
        twalk(dirty, report_dirty);
    if (survey.is_blind || survey.has_linked_change) {
        survey.is_blind = false;
        report("");
        survey.has_linked_change = false;
    }
    tdestroy(TAKE(dirty), free);
    tdestroy(TAKE(written), free);
    name_count = 0;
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
    mark_mapped();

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
