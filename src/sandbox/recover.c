/* At start, makes what is really there agree with the store. A clean stop is no different from a
 * crash: neither leaves a note. */
#include "base/clock.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/text.h"
#include "base/thread.h"
#include "sandbox/image.h"
#include "sandbox/lifecycle.h"
#include "sandbox/monitor.h"
#include "sandbox/network.h"
#include "sandbox/persist.h"
#include "sandbox/snapshot.h"
#include "sandbox/spares.h"
#include "sandbox/volume.h"
#include "store/tenants.h"

#define RETRY_SURVEY_MS 2000

struct survey {
    const struct profile *profile;
    const json_t *kept; /* the ids of the disks that are not sandboxes */
    json_t *traced;     /* the ids of the sandboxes that have been found */
};

static int load(const struct sandbox_row *row, struct error *err)
{
    auto_sandbox struct sandbox *box = persist_load(row, err);
    if (!box)
        return -1;
    admission_impose(&box->grants[NEED_DISK], NEED_DISK, &box->info.spec);
    HOLD(&registry_lock);
    return registry_add(box, err);
}

static void reconnect(struct sandbox *box)
{
    struct error err;
    AUTO(capture_close) struct capture capture = NO_CAPTURE;
    if (box->profile->has_network && box->profile->recapture &&
        (box->profile->recapture(box->info.id, &capture, &err) < 0 ||
         network_connect(box, &capture, &err) < 0))
        journal_warn(box, "lost its network: %s", err.message);
}

static int take_guest(struct sandbox *box, int exit_fd, struct error *err)
{
    reconnect(box);
    admission_impose(&box->grants[NEED_PROCESSES], NEED_PROCESSES, &box->info.spec);
    HOLD(&registry_lock);
    box->exit_fd = exit_fd;
    return monitor_watch(box, err);
}

/* The last server may have stopped in the middle of a pause, a resume, a copy or a block. */
static int finish_changing(struct sandbox *box, bool frozen, struct error *err)
{
    enum sandbox_state state = box->status.state;
    if (state == SANDBOX_RUNNING && store_check_tenant(box->info.spec.tenant, err) < 0)
        return lifecycle_pause(box, SANDBOX_FROZEN, " by the operator", err);
    if (state == SANDBOX_RUNNING)
        return frozen ? box->profile->thaw(box->info.id, err) : 0;
    return state == SANDBOX_FROZEN && frozen ? 0 : lifecycle_pause(box, state, " again", err);
}

static int settle(struct sandbox *box, const struct trace *trace, struct error *err)
{
    HOLD(&box->changing);
    if (box->exit_fd >= 0 || box->status.state == SANDBOX_ENDED) { /* since an earlier survey */
        fd_close(&(int){trace->exit_fd});
        return 0;
    }
    enum ending_reason reason = trace->this_boot ? ENDED_UNATTENDED : ENDED_HOST_RESTARTED;
    if (trace->exit_fd >= 0 && take_guest(box, trace->exit_fd, err) < 0)
        return -1;

    if (trace->exit_fd >= 0 && finish_changing(box, trace->frozen, err) < 0)
        log_warning("adopting sandbox %s: %s", box->info.id, err->message);
    else if (trace->exit_fd < 0 && !trace->has_disk)
        (void)lifecycle_end(box, reason, err);
    else if (trace->exit_fd < 0 && (box->status.state != SANDBOX_STOPPED || trace->this_boot))
        lifecycle_lose(box, reason);
    return 0;
}

static int match(const struct trace *trace, const void *context, struct error *err)
{
    const struct survey *survey = context;
    auto_sandbox struct sandbox *box = sandbox_find_unchecked(trace->id, err);
    if (box)
        return json_object_set_new(survey->traced, trace->id, json_true()) < 0
                   ? error_no_memory(err)
                   : settle(box, trace, err);
    if (json_object_get(survey->kept, trace->id))
        return 0;

    fd_close(&(int){trace->exit_fd});
    log_info("removing sandbox %s, which was a spare, or was left half made or half removed",
             trace->id);
    return survey->profile->remove(trace->id, err);
}

static bool is_of_profile(const struct sandbox_info *info, struct sandbox_status status,
                          const void *profile)
{
    return text_equal(info->spec.profile, ((const struct profile *)profile)->name);
}

static int reconcile_profile(const struct profile *profile, const json_t *kept, struct error *err)
{
    json_auto_t *traced = json_object();
    auto_sandbox_list struct sandbox_list all = {0};
    if (profile->survey(match, &(struct survey){profile, kept, traced}, err) < 0 ||
        sandbox_search(&(struct sandbox_search){ANY_TENANT, .limit = SIZE_MAX,
                                                .wants = is_of_profile, .context = profile},
                       &all, err) < 0)
        return error_wrap(err, "looking for the sandboxes of the profile %s", profile->name);

    for (size_t i = 0; i < all.count; i++)
        if (!json_object_get(traced, all.items[i]->info.id))
            settle(all.items[i], &(struct trace){.exit_fd = -1}, err);
    size_t adopted = json_object_size(traced);
    if (adopted)
        log_info("adopted %zu sandbox%s", adopted, adopted == 1 ? "" : "es");
    return 0;
}

static void *reconcile_later(void *profile)
{
    struct error err;
    do
        clock_sleep_ms(RETRY_SURVEY_MS);
    while (reconcile_profile(profile, NULL, &err) < 0);
    profile_set_awaited(profile, false);
    return NULL;
}

/* A daemon or a service that is down keeps neither the server from starting nor its sandboxes from
 * being found when it is back. */
static int reconcile(struct error *err)
{
    json_auto_t *kept = json_object();
    if (snapshots_adopt(kept, err) < 0 || volumes_adopt(kept, err) < 0 ||
        images_adopt(kept, err) < 0 || store_each_sandbox(load, err) < 0)
        return -1;
    for (size_t i = 0; profile_at(i); i++) {
        const struct profile *profile = profile_at(i);
        if (reconcile_profile(profile, kept, err) == 0)
            continue;
        if (!profile->probe)
            return -1;
        log_warning("%s; this will be tried again", err->message);
        profile_set_awaited(profile, true);
        if (thread_start(reconcile_later, (void *)profile, err) < 0)
            return -1;
    }
    return 0;
}

int sandboxes_start(const struct admission_caps *caps, struct error *err)
{
    admission_prepare(caps);
    if (network_start(caps, err) < 0 || monitor_prepare(err) < 0 || reconcile(err) < 0 ||
        monitor_start(err) < 0 || journal_start(err) < 0 || spares_start(caps->spares, err) < 0)
        return -1;
    return metrics_start(err);
}

void sandboxes_stop(void)
{
    monitor_stop();
    spares_stop();
    journal_stop();
}
