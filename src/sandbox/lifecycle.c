/* The store is the authority. A sandbox is made before its row and loses its row before it is
 * killed, so a server that stops between the two leaves an orphan, which the next one sweeps. */
#include "sandbox/lifecycle.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/meter.h"
#include "sandbox/monitor.h"
#include "sandbox/network.h"
#include "sandbox/persist.h"
#include "sandbox/shared.h"
#include "sandbox/spares.h"
#include "sandbox/startup.h"
#include "sandbox/tether.h"
#include "store/tenants.h"

#define RETRY_REMOVAL_MS 1000

METER(created, "hutch_sandboxes_created_total", "Sandboxes made for tenants, forks included.");
METER(ended, "hutch_sandboxes_ended_total", "Tenants' sandboxes that have ended.", "reason");

int lifecycle_check_running(const struct sandbox *box, struct error *err)
{
    if (state_is_paused(box->status.state))
        return error_set(err, ERROR_EXISTS, "sandbox %s is paused: connect to it to resume it",
                         box->info.id);
    return box->status.state == SANDBOX_RUNNING ? 0 : sandbox_not_running(err);
}

void lifecycle_set_status(struct sandbox *box, struct sandbox_status status)
{
    if (status.state != SANDBOX_RUNNING && box->uplink)
        uplink_cut(box->uplink);

    HOLD(&registry_lock);
    box->status = status;
    monitor_wake_by(status.deadline_ms);
    if (status.state != SANDBOX_RUNNING)
        tethers_cut(box);
}

int lifecycle_save_status(struct sandbox *box, struct sandbox_status status, bool durably,
                          struct error *err)
{
    if (persist_update(box, status, durably, err) < 0)
        return -1;
    lifecycle_set_status(box, status);
    return 0;
}

static int take_over(struct sandbox *box, struct boot *boot, struct error *err)
{
    if (network_connect(box, &boot->capture, err) < 0)
        return -1;

    HOLD(&registry_lock);
    box->exit_fd = fd_take(&boot->exit_fd);
    box->gauge.cpu_us = 0;
    box->gauge.read_ms = clock_now_ms();
    return monitor_watch(box, err);
}

int lifecycle_boot(struct sandbox *box, bool has_disk, struct error *err)
{
    AUTO(boot_close) struct boot boot = NO_BOOT;
    boot.exit_fd = box->profile->start(&box->info, has_disk, &boot.capture, err);
    return boot.exit_fd < 0 ? -1 : take_over(box, &boot, err);
}

void lifecycle_let_go(struct sandbox *box)
{
    network_disconnect(box);
    admission_return(&box->grants[NEED_KEEPER]);
    admission_return(&box->grants[NEED_PROCESSES]);
    HOLD(&registry_lock);
    fd_close(&box->exit_fd);
}

static int boot_new(struct sandbox *box, bool has_disk, struct boot *spare, struct error *err)
{
    if (spare->exit_fd >= 0)
        return box->profile->check_room(err) < 0 ? -1 : take_over(box, spare, err);

    box->info.spec.policy = box->policy;
    int result = lifecycle_boot(box, has_disk, err);
    box->info.spec.policy = NULL;
    if (result < 0 || !box->profile->ask_defaults)
        return result;
    json_auto_t *defaults = box->profile->ask_defaults(box->info.id, err);
    return defaults ? persist_take_defaults(box, defaults, err) : -1;
}

/* Its tenant is checked only once it can be found, or blocking that tenant
 * meanwhile might miss it. */
static int launch(struct sandbox *box, const struct sandbox_spec *spec, struct boot *spare,
                  struct error *err)
{
    if (store_check_tenant(spec->tenant, err) < 0 || shared_check(spec, err) < 0 ||
        (spec->source_disk &&
         box->profile->copy(spec->source_disk, box->info.id, false, err) < 0) ||
        boot_new(box, spec->source_disk != NULL, spare, err) < 0)
        return -1;

    const struct sandbox_status running = {SANDBOX_RUNNING,
                                           clock_now_ms() + spec->lifetime_s * 1000,
                                           .retention_s = spec->retention_s};
    if (persist_add(box, running, err) < 0)
        return -1;
    lifecycle_set_status(box, running);
    if (spec->role == ROLE_TENANT)
        meter_count(&created, "");
    journal_note(box, "created from the template %s", spec->template_name);
    if (box->profile->lacks_isolation)
        journal_warn(box, "it has no isolation: its commands run on the host, as the user %s",
                     spec->user);
    spares_order(box->profile, spec);
    return 0;
}

static int admit(struct sandbox *box, const struct sandbox_spec *spec, struct boot *spare,
                 struct error *err)
{
    for (enum need need = 0; need < NEED_COUNT; need++)
        if ((need == NEED_KEEPER) == (box->info.spec.role == ROLE_VOLUME) &&
            admission_request(&box->grants[need], need, &box->info.spec, err) < 0)
            return -1;
    spares_take(box->profile, spec, box->info.id, spare);
    HOLD(&registry_lock);
    return registry_add(box, err);
}

struct sandbox *lifecycle_create(const struct sandbox_spec *spec, struct error *err)
{
    auto_sandbox struct sandbox *box = persist_compose(spec, err);
    if (!box || profile_check_spec(box->profile, spec, err) < 0 ||
        (spec->policy && network_check(box, spec->policy, err) < 0))
        return NULL;
    HOLD(&box->changing);
    AUTO(boot_close) struct boot spare = NO_BOOT;
    if (admit(box, spec, &spare, err) < 0) {
        if (spare.exit_fd >= 0)
            (void)box->profile->remove(box->info.id, &(struct error){0});
        for (enum need need = 0; need < NEED_COUNT; need++)
            admission_return(&box->grants[need]);
        return NULL;
    }
    if (launch(box, spec, &spare, err) == 0)
        return sandbox_retain(box);

    struct error logged;
    (void)lifecycle_remove(box, &logged);
    return NULL;
}

struct sandbox *sandbox_create(const struct sandbox_spec *spec, struct error *err)
{
    struct sandbox *box = lifecycle_create(spec, err);
    startup_settle(&box, 1);
    return box;
}

int sandbox_set_deadline(struct sandbox *box, int64_t deadline_ms, struct error *err)
{
    HOLD(&box->changing);
    struct sandbox_status status = box->status;
    status.deadline_ms = deadline_ms;
    return lifecycle_check_running(box, err) < 0 ? -1
                                                 : lifecycle_save_status(box, status, false, err);
}

int lifecycle_remove(struct sandbox *box, struct error *err)
{
    lifecycle_set_status(box,
                         (struct sandbox_status){.state = SANDBOX_ENDED, .deadline_ms = NEVER});
    lifecycle_let_go(box);
    if (box->profile->remove(box->info.id, err) < 0) {
        log_warning("killing sandbox %s, which will be tried again: %s", box->info.id,
                    err->message);
        lifecycle_set_status(
            box, (struct sandbox_status){.state = SANDBOX_ENDED,
                                         .deadline_ms = clock_now_ms() + RETRY_REMOVAL_MS});
        return -1;
    }
    admission_return(&box->grants[NEED_DISK]);
    HOLD(&registry_lock);
    registry_remove(box);
    return 0;
}

int lifecycle_end(struct sandbox *box, enum ending_reason reason, struct error *err)
{
    if (box->status.state == SANDBOX_ENDED)
        return sandbox_not_running(err);
    if (reason != ENDED_KILLED && reason != ENDED_EXPIRED && reason != ENDED_IDLE)
        log_info("sandbox %s has ended: %s", box->info.id, ending_sentence(reason));

    if (box->info.spec.role == ROLE_TENANT)
        meter_count(&ended, ending_name(reason));

    /* A full disk must not keep a sandbox alive. A row without one is dropped at the next start. */
    if (box->info.spec.role == ROLE_TENANT &&
        store_end_sandbox(box->info.id, ending_name(reason), err) < 0)
        log_warning("forgetting sandbox %s: %s", box->info.id, err->message);
    return lifecycle_remove(box, err);
}

int sandbox_end_idle(struct sandbox *box, struct error *err)
{
    HOLD(&box->changing);
    return lifecycle_end(box, ENDED_IDLE, err);
}

int sandbox_kill(struct sandbox *box, struct error *err)
{
    HOLD(&box->changing);
    return lifecycle_end(box, ENDED_KILLED, err);
}
