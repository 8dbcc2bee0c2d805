#include "tools/script/workers.h"

#include "base/file.h"
#include "base/lock.h"
#include "base/text.h"
#include "tools/settings.h"
#include "wire/script.h"

#include <signal.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define SPARES 2
#define READY_TIMEOUT_MS 10000

static int program = -1;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* over the rest */
static int control = -1;
static pid_t parent; /* of the workers */
static int spares[SPARES];
static size_t spare_count;

int workers_prepare(struct error *err)
{
    char path[PATH_MAX];
    if (file_beside_program("hutch-js", path, err) < 0)
        return -1;
    auto_fd int found = open(path, O_PATH | O_CLOEXEC);
    program = found < 0 ? -1 : fcntl(found, F_DUPFD_CLOEXEC, SCRIPT_CONTROL_FD + 1);
    return program < 0 ? error_system(err, "opening %s", path) : 0;
}

/* It is given no environment, and leaves when the gateway does. */
static int spawn(int socket)
{
    char memory_mb[24], deadline_s[24];
    text_format(memory_mb, sizeof memory_mb, "%jd", (intmax_t)tools_settings->js.memory_mb);
    text_format(deadline_s, sizeof deadline_s, "%jd", (intmax_t)tools_settings->js.deadline_s);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, socket, SCRIPT_CONTROL_FD);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

    errno = posix_spawn(&parent, file_fd_path(program, NULL).text, &actions, &attributes,
                        (char *[]){"hutch-js", memory_mb, deadline_s, NULL}, (char *[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return errno ? -1 : 0;
}

static int restart(void)
{
    int ends[2];
    if (control >= 0) {
        kill(parent, SIGKILL);
        waitpid(parent, NULL, 0);
        fd_close(&control);
    }
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    auto_fd int ours = ends[0], theirs = ends[1];
    return control = spawn(theirs) < 0 ? -1 : fd_take(&ours);
}

/* Returns the socket that a new worker will have the other end of. Fails with errno. */
static int order(void)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return -1;
    auto_fd int ours = ends[0], theirs = ends[1];
    bool is_sent =
        io_send_fd(control, theirs, MSG_DONTWAIT) == 0 ||
        (errno != EAGAIN && restart() >= 0 && io_send_fd(control, theirs, MSG_DONTWAIT) == 0);
    return is_sent ? fd_take(&ours) : -1;
}

static void restock(void)
{
    HOLD(&lock);
    while (spare_count < SPARES && (spares[spare_count] = order()) >= 0)
        spare_count++;
}

static int take_oldest(void)
{
    HOLD(&lock);
    if (spare_count == 0)
        return order();
    int socket = spares[0];
    memmove(spares, spares + 1, --spare_count * sizeof *spares);
    return socket;
}

/* A spare may have been killed while it waited. */
int worker_take(struct worker *worker, struct error *err)
{
    for (int tries = 0; tries < SPARES + 2; tries++) {
        auto_fd int socket = take_oldest();
        if (socket < 0)
            return error_system(err, "starting hutch-js");
        if (io_wait(socket, POLLIN, WAIT_MS(READY_TIMEOUT_MS), err) < 0)
            break;
        if (io_ready(socket, POLLRDHUP) || (worker->process = io_receive_fd(socket)) < 0)
            continue;
        worker->channel.fd = fd_take(&socket);
        worker->channel.out.limit = 2 * SCRIPT_GIVEN_MAX;
        return 0;
    }
    return error_set(err, ERROR_UNAVAILABLE, "no process could be started for JavaScript");
}

void worker_dismiss(struct worker *worker)
{
    if (worker->process < 0)
        return;
    syscall(SYS_pidfd_send_signal, worker->process, SIGKILL, NULL, 0);
    fd_close(&worker->process);
    channel_close(&worker->channel);
    restock();
}

/* One is taken, so that a program which cannot work is known at once. */
int workers_start(struct error *err)
{
    struct worker first = WORKER;
    int result = worker_take(&first, err);
    worker_dismiss(&first);
    return result;
}
