#include "sandbox/monitor.h"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include "base/io.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/thread.h"
#include "sandbox/lifecycle.h"
#include "store/tenants.h"

/* A pause waits for the disk, so each sandbox is attended to in a thread of its own. */
#define MAX_ATTENDANTS 64
#define RETRY_THREAD_MS 50
#define RETRY_PAUSE_MS 5000
#define REPRIEVE_MS 10000

static int events = -1;
static int timer = -1;
static int (*before_expiry)(struct sandbox *box, struct error *err);

/* Under registry_lock. */
static int64_t timer_due = NEVER;
static int attendants;
static bool stopped;

static void set_timer(int64_t deadline_ms)
{
    timer_due = deadline_ms;
    struct itimerspec due = {0};
    if (deadline_ms != NEVER)
        due.it_value = (struct timespec){MAX(deadline_ms / 1000, 1), deadline_ms % 1000 * 1000000};
    timerfd_settime(timer, TFD_TIMER_ABSTIME, &due, NULL);
}

void monitor_wake_by(int64_t deadline_ms)
{
    if (deadline_ms < timer_due)
        set_timer(deadline_ms);
}

static int watch(int fd, uint32_t flags, struct error *err)
{
    struct epoll_event event = {.events = EPOLLIN | flags, .data.fd = fd};
    return epoll_ctl(events, EPOLL_CTL_ADD, fd, &event) < 0
               ? error_system(err, "watching a sandbox")
               : 0;
}

int monitor_watch(const struct sandbox *box, struct error *err)
{
    return watch(box->exit_fd, EPOLLONESHOT, err);
}

static void meet_deadline(struct sandbox *box)
{
    struct error err;
    struct sandbox_status status = box->status;
    enum sandbox_state wanted =
        status.state == SANDBOX_RUNNING ? box->info.spec.at_deadline : SANDBOX_ENDED;
    if (status.state == SANDBOX_ENDED) {
        (void)lifecycle_remove(box, &err);
    } else if (state_is_paused(status.state) &&
               store_check_tenant(box->info.spec.tenant, &err) < 0) {
        /* Its tenant is blocked, and so could not have saved it. */
        status.deadline_ms = clock_now_ms() + MAX(status.retention_s, 1) * 1000;
        lifecycle_set_status(box, status);
    } else if (wanted == SANDBOX_ENDED) {
        (void)lifecycle_end(box, ENDED_EXPIRED, &err);
    } else if (lifecycle_pause(box, wanted, " at its deadline", &err) < 0 &&
               box->status.state == SANDBOX_RUNNING) {
        log_warning("pausing sandbox %s, which will be tried again: %s", box->info.id, err.message);
        status.deadline_ms = clock_now_ms() + RETRY_PAUSE_MS;
        lifecycle_set_status(box, status);
    }
}

static void look_after(struct sandbox *box)
{
    HOLD(&box->changing);
    if (io_ready(box->exit_fd, POLLIN)) {
        struct error unknown;
        struct usage usage = {0};
        if (box->profile->measure)
            (void)box->profile->measure(box->info.id, &usage, &unknown);
        lifecycle_lose(box, usage.guest_ran_out_of_memory ? ENDED_OUT_OF_MEMORY : ENDED_GUEST_DIED);
    } else if (box->status.deadline_ms <= clock_now_ms()) {
        meet_deadline(box);
    }
}

void sandboxes_before_expiry(int (*hook)(struct sandbox *box, struct error *err))
{
    before_expiry = hook;
}

static void count_attendants(int change)
{
    HOLD(&registry_lock);
    attendants += change;
    monitor_wake_by(0);
}

/* The hook may wait for those who are changing the sandbox, so it is called with no lock. It may
 * take minutes and has a cap of its own, so meanwhile this attendant makes way for another. */
static void offer_reprieve(struct sandbox *box)
{
    struct error err;
    const struct sandbox_status status = sandbox_status(box);
    if (!box->info.spec.workspace || box->info.spec.at_deadline != SANDBOX_ENDED ||
        status.state != SANDBOX_RUNNING || status.deadline_ms > clock_now_ms())
        return;
    count_attendants(-1);
    bool is_reprieved = before_expiry(box, &err) < 0;
    count_attendants(1);
    if (is_reprieved) {
        HOLD(&box->changing);
        struct sandbox_status later = box->status;
        later.deadline_ms = MAX(later.deadline_ms, clock_now_ms() + REPRIEVE_MS);
        lifecycle_set_status(box, later);
    }
}

static void *attend(void *argument)
{
    auto_sandbox struct sandbox *box = argument;
    offer_reprieve(box);
    look_after(box);

    HOLD(&registry_lock);
    box->attended = false;
    attendants--;
    monitor_wake_by(0);
    return NULL;
}

static bool send_attendant(struct sandbox *box)
{
    struct error err;
    if (thread_start(attend, sandbox_retain(box), &err) < 0) {
        sandbox_release(box);
        return false;
    }
    box->attended = true;
    box->exit_noticed = false;
    attendants++;
    return true;
}

static void make_rounds(int ready_fd)
{
    HOLD(&registry_lock);
    int64_t now = clock_now_ms(), next = NEVER;
    struct sandbox *box;
    for (size_t i = 0; !stopped && (box = registry_at(i)); i++) {
        box->exit_noticed |= box->exit_fd == ready_fd;
        if (!box->exit_noticed && box->status.deadline_ms > now)
            next = MIN(next, box->status.deadline_ms);
        else if (!box->attended && attendants < MAX_ATTENDANTS && !send_attendant(box))
            next = MIN(next, now + RETRY_THREAD_MS);
    }
    set_timer(next);
}

static void *run(void *unused)
{
    for (;;) {
        struct epoll_event event;
        if (epoll_wait(events, &event, 1, -1) == 1)
            make_rounds(event.data.fd);
    }
    return NULL;
}

int monitor_prepare(struct error *err)
{
    events = epoll_create1(EPOLL_CLOEXEC);
    timer = timerfd_create(CLOCK_REALTIME, TFD_CLOEXEC);
    return events < 0 || timer < 0 ? error_system(err, "preparing to watch sandboxes")
                                   : watch(timer, 0, err);
}

int monitor_start(struct error *err)
{
    HOLD(&registry_lock);
    set_timer(0);
    return thread_start(run, NULL, err);
}

void monitor_stop(void)
{
    HOLD(&registry_lock);
    stopped = true;
}
