#include "cli/worker.h"

#include <signal.h>
#include <sys/eventfd.h>

#include "base/io.h"

/* The standard streams are shared with other processes and so must stay blocking. Only a signal
 * gets a thread out of a call on one. */
#define NUDGE SIGURG
#define NUDGE_EVERY_MS 10

static void be_nudged(int number)
{
}

static void *run(void *context)
{
    struct worker *worker = context;
    worker->result = worker->work(worker, &worker->failure);
    eventfd_write(worker->done, 1);
    return NULL;
}

int worker_start(struct worker *worker, struct error *err)
{
    auto_fd int stop = eventfd(0, EFD_CLOEXEC);
    auto_fd int done = eventfd(0, EFD_CLOEXEC);
    if (stop < 0 || done < 0 ||
        sigaction(NUDGE, &(struct sigaction){.sa_handler = be_nudged}, NULL) < 0)
        return error_system(err, "starting a thread");
    worker->stop = fd_take(&stop);
    worker->done = fd_take(&done);

    /* Signals are for the main thread, except the ones that stop a job for using the terminal. */
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, NUDGE);
    sigdelset(&blocked, SIGTTIN);
    sigdelset(&blocked, SIGTTOU);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int failure = pthread_create(&worker->thread, NULL, run, worker);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    worker->running = failure == 0;
    errno = failure;
    return failure ? error_system(err, "starting a thread") : 0;
}

int worker_join(struct worker *worker, struct error *err)
{
    if (worker->running)
        pthread_join(worker->thread, NULL);
    worker->running = false;
    fd_close(&worker->stop);
    fd_close(&worker->done);
    if (worker->result < 0)
        *err = worker->failure;
    return worker->result;
}

void worker_stop(struct worker *worker)
{
    struct error ignored;
    if (worker->running) {
        eventfd_write(worker->stop, 1);
        do
            pthread_kill(worker->thread, NUDGE);
        while (io_wait(worker->done, POLLIN, WAIT_MS(NUDGE_EVERY_MS), &ignored) < 0);
    }
    worker_join(worker, &ignored);
}

/* Decides whether to try again after a call that failed or, with errno at EINTR, fell short. */
static bool may_retry(const struct worker *worker, int fd, short events)
{
    struct pollfd fds[] = {{.fd = worker->stop, .events = POLLIN}, {.fd = fd, .events = events}};
    if (errno != EINTR && errno != EAGAIN)
        return false;
    poll(fds, COUNT(fds), -1);
    errno = ECANCELED;
    return !fds[0].revents;
}

ssize_t worker_read(const struct worker *worker, int fd, void *bytes, size_t size)
{
    ssize_t len;
    while ((len = read(fd, bytes, size)) < 0 && may_retry(worker, fd, POLLIN))
        continue;
    return len;
}

int worker_write(const struct worker *worker, int fd, const void *bytes, size_t len)
{
    for (size_t done = 0; done < len;) {
        errno = EINTR;
        ssize_t written = write(fd, (const char *)bytes + done, len - done);
        done += (size_t)MAX(written, 0);
        if (done < len && !may_retry(worker, fd, POLLOUT))
            return -1;
    }
    return 0;
}
