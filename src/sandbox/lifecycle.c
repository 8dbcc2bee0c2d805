/* The store is the authority. A sandbox is made before its row and loses its row before it is
 * killed, so a server that stops between the two leaves an orphan, which the next one sweeps. */
#include "sandbox/lifecycle.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/log.h"
#include "sandbox/monitor.h"
#include "sandbox/persist.h"

static int enrol(struct sandbox *box, struct error *err)
{
    HOLD(&registry_lock);
    return monitor_watch(box, err) < 0 ? -1 : registry_add(box, err);
}

struct sandbox *sandbox_create(const struct sandbox_spec *spec, int64_t lifetime_ms,
                               struct error *err)
{
    auto_sandbox struct sandbox *box = persist_compose(spec, err);
    if (!box || (box->exit_fd = box->profile->start(&box->info, err)) < 0)
        return NULL;

    box->info.started_ms = clock_now_ms();
    box->status = (struct sandbox_status){SANDBOX_RUNNING, box->info.started_ms + lifetime_ms};
    if (persist_save(box, err) >= 0 && enrol(box, err) == 0)
        return TAKE(box);

    struct error ignored; /* what these leave, the next start sweeps */
    (void)store_delete_sandbox(box->info.id, &ignored);
    (void)box->profile->remove(box->info.id, &ignored);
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
    box->status.state = SANDBOX_ENDED;
    fd_close(&box->exit_fd);
    registry_remove(box);
}

int lifecycle_end(struct sandbox *box, const char *reason, struct error *err)
{
    if (box->status.state == SANDBOX_ENDED)
        return sandbox_not_running(err);
    if (reason)
        log_info("sandbox %s has ended: %s", box->info.id, reason);

    /* A full disk must not keep a sandbox alive. A row without one is dropped at the next start. */
    if (store_delete_sandbox(box->info.id, err) < 0)
        log_warning("forgetting sandbox %s: %s", box->info.id, err->message);
    withdraw(box);
    if (box->profile->remove(box->info.id, err) == 0)
        return 0;
    log_error("killing sandbox %s: %s", box->info.id, err->message);
    return -1;
}

int sandbox_kill(struct sandbox *box, struct error *err)
{
    HOLD(&box->changing);
    return lifecycle_end(box, NULL, err);
}
