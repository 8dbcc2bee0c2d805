#include "sandbox/monitor.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/io.h"
#include "base/lock.h"
#include "base/thread.h"
#include "sandbox/lifecycle.h"

#define RETRY_MS 20

static int events = -1;
static int timer = -1;
static int64_t timer_due = NEVER; /* under registry_lock */

void monitor_wake_by(int64_t deadline_ms)
{
    if (deadline_ms >= timer_due)
        return;
    timer_due = deadline_ms;
    const struct itimerspec due = {
        .it_value = {MAX(deadline_ms / 1000, 1), deadline_ms % 1000 * 1000000}};
    timerfd_settime(timer, TFD_TIMER_ABSTIME, &due, NULL);
}

static int watch(int fd, struct error *err)
{
    struct epoll_event event = {.events = EPOLLIN, .data.fd = fd};
    return epoll_ctl(events, EPOLL_CTL_ADD, fd, &event) < 0
               ? error_system(err, "watching a sandbox")
               : 0;
}

int monitor_watch(const struct sandbox *box, struct error *err)
{
    monitor_wake_by(box->status.deadline_ms);
    return watch(box->exit_fd, err);
}

/* Finds a sandbox that is due or has this descriptor, and takes its `changing`. One that is being
 * changed already is left for later, or it would hold up all the others. */
static struct sandbox *claim(int ready_fd, bool *passed_over)
{
    HOLD(&registry_lock);
    int64_t now = clock_now_ms(), next = NEVER;
    for (struct sandbox *box = registry_first(); box; box = TAILQ_NEXT(box, by_age)) {
        if (box->status.deadline_ms > now && box->exit_fd != ready_fd)
            next = MIN(next, box->status.deadline_ms);
        else if (pthread_mutex_trylock(&box->changing) == 0)
            return sandbox_retain(box);
        else
            *passed_over = true;
    }
    timer_due = NEVER;
    timerfd_settime(timer, 0, &(struct itimerspec){0}, NULL);
    monitor_wake_by(*passed_over ? now : next);
    return NULL;
}

static void attend(struct sandbox *box)
{
    struct error logged;
    if (box->status.state == SANDBOX_ENDED)
        (void)lifecycle_discard(box, &logged);
    else if (io_ready(box->exit_fd, POLLIN))
        (void)lifecycle_end(box, "its guest died", &logged);
    else if (box->status.deadline_ms <= clock_now_ms())
        (void)lifecycle_end(box, NULL, &logged);
}

static void *run(void *unused)
{
    for (;;) {
        struct epoll_event event;
        if (epoll_wait(events, &event, 1, -1) < 1)
            continue;
        bool passed_over = false;
        auto_sandbox struct sandbox *box = claim(event.data.fd, &passed_over);
        if (box) {
            attend(box);
            pthread_mutex_unlock(&box->changing);
        } else if (passed_over) {
            clock_sleep_ms(RETRY_MS);
        }
    }
    return NULL;
}

int monitor_prepare(struct error *err)
{
    events = epoll_create1(EPOLL_CLOEXEC);
    timer = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC);
    return events < 0 || timer < 0 ? error_system(err, "preparing to watch sandboxes")
                                   : watch(timer, err);
}

int monitor_start(struct error *err)
{
    return thread_start(run, NULL, err);
}
