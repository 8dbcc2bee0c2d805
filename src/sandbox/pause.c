/* A sandbox's row says that it is paused before it is, and that it is running only once it is. So a
 * server that stops between the two leaves one that the next server pauses, and never one whose
 * files it would sweep. */
#include "base/io.h"
#include "base/lock.h"
#include "base/log.h"
#include "sandbox/lifecycle.h"
#include "sandbox/startup.h"
#include "store/tenants.h"

#define WOKEN_LIFETIME_S 300

static int64_t end_of_retention(int64_t retention_s)
{
    return retention_s ? clock_now_ms() + retention_s * 1000 : NEVER;
}

static struct sandbox_status paused_status(const struct sandbox *box, enum sandbox_state state)
{
    struct sandbox_status status = box->status;
    if (!state_is_paused(status.state)) {
        status.paused_ms = clock_now_ms();
        status.deadline_ms = end_of_retention(status.retention_s);
    }
    status.state = state;
    return status;
}

/* After a failure its guest may be dying or dead, so it can never go back to running: losing that
 * guest would then cost it its files. While the guest lives, it stays counted and watched. */
static int stop(struct sandbox *box, struct error *err)
{
    int result = box->profile->stop(box->info.id, err);
    if (result < 0)
        result = box->profile->stop(box->info.id, err);
    if (result == 0 || io_ready(box->exit_fd, POLLIN))
        lifecycle_let_go(box);
    return result;
}

static int freeze(struct sandbox *box, struct sandbox_status before, struct error *err)
{
    if (box->profile->freeze(box->info.id, err) == 0)
        return 0;
    struct error unsaved; /* the next server would then pause it */
    if (before.state == SANDBOX_RUNNING && box->profile->thaw(box->info.id, &unsaved) == 0 &&
        lifecycle_save_status(box, before, false, &unsaved) < 0)
        lifecycle_set_status(box, before);
    return -1;
}

int lifecycle_pause(struct sandbox *box, enum sandbox_state state, const char *why,
                    struct error *err)
{
    /* A blocked tenant's sandboxes are paused in whatever way they can be. */
    state = box->profile->features & FEATURE_PAUSE ? state : SANDBOX_STOPPED;
    const struct sandbox_status before = box->status;
    if (lifecycle_save_status(box, paused_status(box, state), true, err) < 0 ||
        (state == SANDBOX_FROZEN ? freeze(box, before, err) : stop(box, err)) < 0)
        return -1;
    journal_note(box, "paused%s, keeping %s", why,
                 state == SANDBOX_FROZEN ? "its processes" : "only its files");
    return 0;
}

void lifecycle_mend_source(struct sandbox *box)
{
    struct error err;
    if (box->status.state == SANDBOX_RUNNING && box->profile->thaw(box->info.id, &err) < 0)
        log_warning("thawing sandbox %s: %s", box->info.id, err.message);
}

void lifecycle_lose(struct sandbox *box, enum ending_reason reason)
{
    struct error err;
    if (box->status.state == SANDBOX_RUNNING && box->info.spec.at_deadline == SANDBOX_ENDED) {
        (void)lifecycle_end(box, reason, &err);
        return;
    }
    journal_warn(box, "lost its processes: %s", ending_sentence(reason));
    lifecycle_let_go(box);
    if (lifecycle_pause(box, SANDBOX_STOPPED, "", &err) < 0) {
        log_warning("keeping the files of sandbox %s: %s", box->info.id, err.message);
        lifecycle_set_status(box, paused_status(box, SANDBOX_STOPPED));
    }
}

/* One that was to be killed at its deadline still is. */
void lifecycle_find_paused(struct sandbox *box, enum sandbox_state state)
{
    struct error unsaved; /* the next server would find it so too */
    struct sandbox_status status = paused_status(box, state);
    if (box->info.spec.at_deadline == SANDBOX_ENDED && !box->info.spec.workspace)
        status.deadline_ms = MIN(status.deadline_ms, box->status.deadline_ms);
    if (lifecycle_save_status(box, status, true, &unsaved) < 0)
        lifecycle_set_status(box, status);
    if (state == SANDBOX_STOPPED)
        lifecycle_let_go(box);
    journal_warn(box, "was found paused by the remote service");
}

int sandbox_pause(struct sandbox *box, enum sandbox_state state, struct error *err)
{
    if (profile_require(box->profile, state == SANDBOX_FROZEN ? FEATURE_PAUSE : FEATURE_STOP, err) <
        0)
        return -1;
    HOLD(&box->changing);
    if (state_is_paused(box->status.state))
        return error_set(err, ERROR_EXISTS, "sandbox %s is paused already", box->info.id);
    return lifecycle_check_running(box, err) < 0 ? -1 : lifecycle_pause(box, state, "", err);
}

int sandbox_set_retention(struct sandbox *box, int64_t retention_s, struct error *err)
{
    HOLD(&box->changing);
    struct sandbox_status status = box->status;
    if (status.state == SANDBOX_ENDED)
        return sandbox_not_running(err);
    status.retention_s = retention_s;
    if (state_is_paused(status.state))
        status.deadline_ms = end_of_retention(retention_s);
    return lifecycle_save_status(box, status, true, err);
}

static int run_again(struct sandbox *box, int64_t deadline_ms, struct error *err)
{
    bool frozen = box->status.state == SANDBOX_FROZEN;
    if ((frozen ? box->profile->thaw(box->info.id, err) : lifecycle_boot(box, true, err)) < 0)
        return -1;
    const struct sandbox_status running = {SANDBOX_RUNNING, deadline_ms,
                                           .retention_s = box->status.retention_s};
    if (lifecycle_save_status(box, running, false, err) < 0)
        return -1;
    journal_note(box, frozen ? "resumed" : "resumed, starting afresh from its files");
    return 0;
}

static int resume(struct sandbox *box, int64_t deadline_ms, bool afresh, bool *booted,
                  struct error *err)
{
    if (store_check_tenant(box->info.spec.tenant, err) < 0 ||
        (box->profile->check_tenant &&
         box->profile->check_tenant(box->info.spec.tenant, err) < 0) ||
        profile_check_works(box->profile, err) < 0)
        return -1;
    if (box->status.state == SANDBOX_FROZEN && io_ready(box->exit_fd, POLLIN))
        lifecycle_lose(box, ENDED_GUEST_DIED);
    if (box->status.state == SANDBOX_FROZEN && afresh &&
        lifecycle_pause(box, SANDBOX_STOPPED, " again", err) < 0)
        return -1;

    bool stopped = *booted = box->status.state == SANDBOX_STOPPED;
    if (stopped && box->exit_fd >= 0 && stop(box, err) < 0)
        return -1;
    if (stopped &&
        admission_request(&box->grants[NEED_PROCESSES], NEED_PROCESSES, &box->info.spec, err) < 0)
        return -1;
    if (run_again(box, deadline_ms, err) == 0)
        return 0;

    struct error ignored;
    if (stopped)
        lifecycle_let_go(box);
    (void)(stopped ? box->profile->stop : box->profile->freeze)(box->info.id, &ignored);
    return error_wrap(err, "resuming sandbox %s", box->info.id);
}

static int extend(struct sandbox *box, int64_t deadline_ms, bool afresh, bool *booted,
                  struct error *err)
{
    HOLD(&box->changing);
    if (state_is_paused(box->status.state))
        return resume(box, deadline_ms, afresh, booted, err) < 0 ? -1 : 1;

    struct sandbox_status status = box->status;
    status.deadline_ms = MAX(deadline_ms, status.deadline_ms);
    return lifecycle_check_running(box, err) < 0 ? -1
                                                 : lifecycle_save_status(box, status, false, err);
}

int sandbox_resume(struct sandbox *box, int64_t deadline_ms, bool afresh, struct error *err)
{
    bool booted = false;
    int resumed = extend(box, deadline_ms, afresh, &booted, err);
    if (resumed > 0 && booted)
        startup_settle(&box, 1);
    return resumed;
}

/* Traffic never wakes one that has lost its processes, since the server that it is for has gone. */
int sandbox_wake(struct sandbox *box, struct error *err)
{
    if (sandbox_status(box).state == SANDBOX_RUNNING)
        return 0;
    if (!box->info.spec.wakes_on_traffic)
        return sandbox_not_running(err);

    HOLD(&box->changing);
    if (box->status.state == SANDBOX_FROZEN)
        return resume(box, clock_now_ms() + 1000 * MAX(WOKEN_LIFETIME_S, box->info.spec.lifetime_s),
                      false, &(bool){false}, err);
    return box->status.state == SANDBOX_RUNNING ? 0 : sandbox_not_running(err);
}
