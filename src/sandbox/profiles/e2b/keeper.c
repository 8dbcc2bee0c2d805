#include "sandbox/profiles/e2b/keeper.h"

#include <sys/eventfd.h>

#include "base/lock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "http/json.h"
#include "sandbox/lifecycle.h"
#include "sandbox/profiles/e2b/service.h"
#include "store/remotes.h"

#define TRIES_IN_A_PERIOD 6

int keeper_exit_fd(struct error *err)
{
    int fd = eventfd(0, EFD_CLOEXEC);
    return fd < 0 ? error_system(err, "watching a sandbox") : fd;
}

/* A 404 alone could come from anything that stands in for a service that is down, so a listing must
 * work and agree. */
static int ask_state(const char *id, enum sandbox_state *state, struct error *err)
{
    struct remote remote;
    json_auto_t *detail = NULL;
    auto_trip struct trip trip = TRIP;
    *state = SANDBOX_ENDED;
    if (remote_load(id, &remote, err) < 0)
        return err->kind == ERROR_NOT_RUNNING ? 0 : -1;
    if (service_call_about(remote.remote_id,
                           (struct service_call){"GET", "", NULL, QUICK_MS, &trip}, &detail,
                           err) == 0) {
        *state = !text_equal(member_text(detail, "state"), "paused")          ? SANDBOX_RUNNING
                 : text_equal(member_text(detail, "pauseMode"), "filesystem") ? SANDBOX_STOPPED
                                                                              : SANDBOX_FROZEN;
        return 0;
    }
    json_auto_t *listed = err->kind == ERROR_NOT_FOUND ? service_list(&trip, id, err) : NULL;
    if (listed && !json_object_get(listed, remote.remote_id))
        return 0;
    err->kind = ERROR_UNAVAILABLE;
    return -1;
}

/* One that we have as paused may run there. It is not renewed, and so soon pauses again. */
static bool is_news(enum sandbox_state ours, enum sandbox_state theirs)
{
    return ours == SANDBOX_RUNNING ? theirs != SANDBOX_RUNNING
                                   : state_is_paused(ours) && theirs == SANDBOX_ENDED;
}

/* The second look is under the lock, so that no pause or resume of ours is half done. */
int keeper_check(struct sandbox *box, struct error *err)
{
    enum sandbox_state theirs;
    if (ask_state(box->info.id, &theirs, err) < 0)
        return -1;
    if (!is_news(sandbox_status(box).state, theirs))
        return 0;
    HOLD(&box->changing);
    if (ask_state(box->info.id, &theirs, err) < 0)
        return -1;
    if (is_news(box->status.state, theirs) && theirs == SANDBOX_ENDED)
        (void)lifecycle_end(box, ENDED_ELSEWHERE, err);
    else if (is_news(box->status.state, theirs))
        lifecycle_find_paused(box, theirs);
    return 0;
}

static bool is_ours(const struct sandbox_info *info, struct sandbox_status status,
                    const void *unused)
{
    return status.state != SANDBOX_ENDED && text_equal(info->spec.profile, "e2b");
}

static int find_ours(struct sandbox_list *ours, struct error *err)
{
    return sandbox_search(&(struct sandbox_search){ANY_TENANT, .limit = SIZE_MAX, .wants = is_ours,
                                                   .unseen_too = true},
                          ours, err);
}

/* What a refusal means is left for the listing to show. One sandbox's must not stop the rest. */
static int renew(struct trip *trip, struct error *err)
{
    auto_sandbox_list struct sandbox_list ours = {0};
    int result = find_ours(&ours, err);
    for (size_t i = 0; i < ours.count; i++) {
        struct remote remote;
        struct error failure;
        if (state_is_paused(sandbox_status(ours.items[i]).state) ||
            remote_load(ours.items[i]->info.id, &remote, &failure) < 0)
            continue;
        const struct service_call call = {
            "POST", "/timeout", json_pack("{sI}", "timeout", service_timeout_s()), QUICK_MS, trip};
        if (service_call_about(remote.remote_id, call, NULL, &failure) == 0 ||
            failure.kind == ERROR_NOT_FOUND || failure.kind == ERROR_EXISTS)
            continue;
        *err = failure;
        result = -1;
        if (trip->status == 0)
            break;
    }
    return result;
}

/* A listing is only a hint, as it may be stale, or have missed one between its pages. */
static enum sandbox_state hint_at(const json_t *listed, const struct sandbox *box)
{
    struct remote remote;
    struct error unknown;
    const json_t *item = remote_load(box->info.id, &remote, &unknown) < 0
                             ? NULL
                             : json_object_get(listed, remote.remote_id);
    return !item                                           ? SANDBOX_ENDED
           : json_is_true(json_object_get(item, "paused")) ? SANDBOX_FROZEN
                                                           : SANDBOX_RUNNING;
}

static int compare(const json_t *listed, struct error *err)
{
    auto_sandbox_list struct sandbox_list ours = {0};
    int result = find_ours(&ours, err);
    for (size_t i = 0; i < ours.count && result == 0; i++)
        if (is_news(sandbox_status(ours.items[i]).state, hint_at(listed, ours.items[i])))
            result = keeper_check(ours.items[i], err);
    return result;
}

/* Ours are looked up after the listing was made, so any that was being created is among them. */
static int sweep(struct trip *trip, json_t *listed, int64_t deadline, struct error *err)
{
    auto_sandbox_list struct sandbox_list ours = {0};
    json_auto_t *wanted = json_object();
    int result = find_ours(&ours, err);
    for (size_t i = 0; i < ours.count && result == 0; i++)
        if (json_object_set_new(wanted, ours.items[i]->info.id, json_true()) < 0)
            result = error_no_memory(err);
    if (result < 0)
        return -1;

    const char *remote_id;
    const json_t *item;
    json_object_foreach (listed, remote_id, item) {
        struct error failure;
        if (json_object_get(wanted, member_text(item, "id")) || clock_steady_ms() >= deadline)
            continue;
        const struct service_call call = {"DELETE", "", NULL, QUICK_MS, trip};
        if (service_call_about(remote_id, call, NULL, &failure) == 0) {
            log_info("removed the remote sandbox %s, which was left half made or half removed",
                     remote_id);
        } else if (failure.kind != ERROR_NOT_FOUND) {
            *err = failure;
            result = -1;
        }
    }
    return result;
}

static int make_round(int64_t deadline, struct error *err)
{
    auto_trip struct trip trip = TRIP;
    int renewed = renew(&trip, err);
    if (renewed < 0 && trip.status == 0)
        return -1;
    struct error later;
    json_auto_t *listed = service_list(&trip, NULL, &later);
    if (listed && compare(listed, &later) == 0 && sweep(&trip, listed, deadline, &later) == 0)
        return renewed;
    *err = later;
    return -1;
}

static void *keep(void *unused)
{
    const int64_t period_ms = service_timeout_s() * 1000 / 2;
    for (bool was_well = true;;) {
        struct error err;
        int64_t began = clock_steady_ms();
        bool is_well = make_round(began + period_ms, &err) == 0;
        if (was_well && !is_well)
            log_warning("looking after remote sandboxes, which will be tried again: %s",
                        err.message);
        else if (is_well && !was_well)
            log_info("the remote service answers again");
        was_well = is_well;
        clock_sleep_ms(clock_poll_timeout(began + period_ms / (is_well ? 1 : TRIES_IN_A_PERIOD)));
    }
    return NULL;
}

/* By now each row is loaded and no sandbox can be starting, so one with none is an orphan. */
static int start_once(struct error *err)
{
    static bool is_started;
    if (!is_started && (store_prune_remotes(err) < 0 || thread_start(keep, NULL, err) < 0))
        return -1;
    is_started = true;
    return 0;
}

/* Only what we have as paused is reported so, which leaves recovery nothing to thaw. It does finish
 * a pause that was cut short. */
int keeper_survey(survey_visitor *visit, const void *context, struct error *err)
{
    auto_trip struct trip trip = TRIP;
    auto_sandbox_list struct sandbox_list ours = {0};
    json_auto_t *listed = start_once(err) < 0 ? NULL : service_list(&trip, NULL, err);
    if (!listed || compare(listed, err) < 0 || find_ours(&ours, err) < 0)
        return -1;

    for (size_t i = 0; i < ours.count; i++) {
        enum sandbox_state state = sandbox_status(ours.items[i]).state;
        bool is_at_rest = hint_at(listed, ours.items[i]) != SANDBOX_RUNNING;
        bool has_guest = state != SANDBOX_STOPPED || !is_at_rest;
        const struct trace trace = {
            .id = ours.items[i]->info.id,
            .exit_fd = has_guest ? keeper_exit_fd(err) : -1,
            .frozen = state == SANDBOX_FROZEN && is_at_rest,
            .has_disk = true,
        };
        if ((has_guest && trace.exit_fd < 0) || visit(&trace, context, err) < 0)
            return -1;
    }
    return 0;
}
