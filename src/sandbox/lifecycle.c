/* The store is the authority. A sandbox is made before its row and loses its row before it is
 * killed, so a server that stops between the two leaves an orphan, which the next one sweeps. */
#include "sandbox/lifecycle.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/log.h"
#include "sandbox/admission.h"
#include "sandbox/monitor.h"
#include "sandbox/persist.h"
#include "sandbox/tether.h"

#define RETRY_REMOVAL_MS 1000

static int enrol(struct sandbox *box, struct error *err)
{
    HOLD(&registry_lock);
    return registry_add(box, err);
}

static int publish(struct sandbox *box, struct error *err)
{
    HOLD(&registry_lock);
    box->status.state = SANDBOX_RUNNING;
    return monitor_watch(box, err);
}

static int launch(struct sandbox *box, int64_t lifetime_ms, struct error *err)
{
    int exit_fd = box->profile->start(&box->info, err);
    if (exit_fd < 0)
        return -1;
    {
        HOLD(&registry_lock);
        box->exit_fd = exit_fd;
        box->status.deadline_ms = clock_now_ms() + lifetime_ms;
    }
    return persist_save(box, err) < 0 ? -1 : publish(box, err);
}

struct sandbox *sandbox_create(const struct sandbox_spec *spec, int64_t lifetime_ms,
                               struct error *err)
{
    auto_sandbox struct sandbox *box = persist_compose(spec, err);
    if (!box)
        return NULL;
    HOLD(&box->changing);
    box->info.started_ms = clock_now_ms();
    box->status = (struct sandbox_status){SANDBOX_STARTING, NEVER};
    if (admission_request(box, err) < 0 || enrol(box, err) < 0) {
        admission_return(box);
        return NULL;
    }
    if (launch(box, lifetime_ms, err) == 0)
        return sandbox_retain(box);

    struct error logged;
    (void)lifecycle_discard(box, &logged);
    return NULL;
}

static int move_deadline(struct sandbox *box, int64_t deadline_ms, struct error *err)
{
    if (box->status.state != SANDBOX_RUNNING)
        return sandbox_not_running(err);
    if (store_set_sandbox_deadline(box->info.id, deadline_ms, err) < 0)
        return -1;

    HOLD(&registry_lock);
    box->status.deadline_ms = deadline_ms;
    monitor_wake_by(deadline_ms);
    return 0;
}

int sandbox_set_deadline(struct sandbox *box, int64_t deadline_ms, struct error *err)
{
    HOLD(&box->changing);
    return move_deadline(box, deadline_ms, err);
}

int sandbox_extend(struct sandbox *box, int64_t deadline_ms, struct error *err)
{
    HOLD(&box->changing);
    return move_deadline(box, MAX(deadline_ms, box->status.deadline_ms), err);
}

static void withdraw(struct sandbox *box)
{
    HOLD(&registry_lock);
    box->status = (struct sandbox_status){SANDBOX_ENDED, NEVER};
    fd_close(&box->exit_fd);
    tethers_cut(box);
}

int lifecycle_discard(struct sandbox *box, struct error *err)
{
    /* A full disk must not keep a sandbox alive. A row without one is dropped at the next start. */
    if (store_delete_sandbox(box->info.id, err) < 0)
        log_warning("forgetting sandbox %s: %s", box->info.id, err->message);
    withdraw(box);
    int result = box->profile->remove(box->info.id, err);
    if (result < 0)
        log_warning("killing sandbox %s, which will be tried again: %s", box->info.id,
                    err->message);
    else
        admission_return(box);

    HOLD(&registry_lock);
    if (result < 0)
        monitor_wake_by(box->status.deadline_ms = clock_now_ms() + RETRY_REMOVAL_MS);
    else
        registry_remove(box);
    return result;
}

int lifecycle_end(struct sandbox *box, const char *reason, struct error *err)
{
    if (box->status.state == SANDBOX_ENDED)
        return sandbox_not_running(err);
    if (reason)
        log_info("sandbox %s has ended: %s", box->info.id, reason);
    return lifecycle_discard(box, err);
}

int sandbox_kill(struct sandbox *box, struct error *err)
{
    HOLD(&box->changing);
    return lifecycle_end(box, NULL, err);
}
