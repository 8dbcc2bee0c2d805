#include "client/chore.h"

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
    struct chore *chore = context;
    chore->result = chore->work(chore, &chore->failure);
    eventfd_write(chore->done, 1);
    return NULL;
}

int chore_start(struct chore *chore, struct error *err)
{
    auto_fd int stop = eventfd(0, EFD_CLOEXEC);
    auto_fd int done = eventfd(0, EFD_CLOEXEC);
    if (stop < 0 || done < 0 ||
        sigaction(NUDGE, &(struct sigaction){.sa_handler = be_nudged}, NULL) < 0)
        return error_system(err, "starting a thread");
    chore->stop = fd_take(&stop);
    chore->done = fd_take(&done);

    /* Signals are for the main thread, except the ones that stop a job for using the terminal. */
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, NUDGE);
    sigdelset(&blocked, SIGTTIN);
    sigdelset(&blocked, SIGTTOU);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    int failure = pthread_create(&chore->thread, NULL, run, chore);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    chore->running = failure == 0;
    errno = failure;
    return failure ? error_system(err, "starting a thread") : 0;
}

int chore_join(struct chore *chore, struct error *err)
{
    if (chore->running)
        pthread_join(chore->thread, NULL);
    chore->running = false;
    fd_close(&chore->stop);
    fd_close(&chore->done);
    if (chore->result < 0)
        *err = chore->failure;
    return chore->result;
}

void chore_stop(struct chore *chore)
{
    struct error ignored;
    if (chore->running) {
        eventfd_write(chore->stop, 1);
        do
            pthread_kill(chore->thread, NUDGE);
        while (io_wait(chore->done, POLLIN, WAIT_MS(NUDGE_EVERY_MS), &ignored) < 0);
    }
    chore_join(chore, &ignored);
}

/* Decides whether to try again after a call that failed or, with errno at EINTR, fell short. */
static bool may_retry(const struct chore *chore, int fd, short events)
{
    struct pollfd fds[] = {{.fd = chore->stop, .events = POLLIN}, {.fd = fd, .events = events}};
    if (errno != EINTR && errno != EAGAIN)
        return false;
    poll(fds, COUNT(fds), -1);
    errno = ECANCELED;
    return !fds[0].revents;
}

ssize_t chore_read(const struct chore *chore, int fd, void *bytes, size_t size)
{
    ssize_t len;
    while ((len = read(fd, bytes, size)) < 0 && may_retry(chore, fd, POLLIN))
        continue;
    return len;
}

int chore_write(const struct chore *chore, int fd, const void *bytes, size_t len)
{
    for (size_t done = 0; done < len;) {
        errno = EINTR;
        ssize_t written = write(fd, (const char *)bytes + done, len - done);
        done += (size_t)MAX(written, 0);
        if (done < len && !may_retry(chore, fd, POLLOUT))
            return -1;
    }
    return 0;
}
