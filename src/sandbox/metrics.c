#include "sandbox/metrics.h"

#include <string.h>

#include "base/clock.h"
#include "base/lock.h"
#include "base/thread.h"
#include "sandbox/lifecycle.h"
#include "sandbox/mount.h"

#define SAMPLES_KEPT 720
#define SAMPLE_EVERY_MS 5000
#define FRESH_MS 1000
#define IDLE_PERCENT 0.5
#define ROUND_MS 1000
#define REST_TO_WORK 5

static void record(struct sandbox *box, const struct usage *usage, int64_t min_gap_ms)
{
    HOLD(&registry_lock);
    struct gauge *gauge = &box->gauge;
    int64_t now = clock_now_ms(),
            elapsed_us = 1000 * MAX(now - MAX(gauge->read_ms, box->info.started_ms), FRESH_MS);
    if (gauge->count > 0 && now - gauge->read_ms < min_gap_ms)
        return;
    if (gauge->count == SAMPLES_KEPT)
        memmove(gauge->samples, gauge->samples + 1, --gauge->count * sizeof *gauge->samples);
    struct sample *samples = reallocarray(gauge->samples, gauge->count + 1, sizeof *samples);
    if (!samples)
        return;

    double percent = 100.0 * (double)(usage->cpu_us - gauge->cpu_us) /
                     (double)(elapsed_us * box->info.spec.limits.cpus);
    samples[gauge->count] = (struct sample){now, MAX(0, MIN(percent, 100)), usage->memory_bytes,
                                            usage->cache_bytes, usage->disk_bytes};
    *gauge = (struct gauge){samples, gauge->count + 1, usage->cpu_us, now,
                            percent > IDLE_PERCENT || !LIST_EMPTY(&box->tethers)};
}

static bool is_due(const struct sandbox *box, bool asked)
{
    HOLD(&registry_lock);
    const struct gauge *gauge = &box->gauge;
    int64_t age_ms = clock_now_ms() - gauge->read_ms;
    return box->status.state == SANDBOX_RUNNING &&
           (asked ? gauge->count == 0 || age_ms >= FRESH_MS
                  : gauge->stirred && age_ms >= SAMPLE_EVERY_MS);
}

struct sample *metrics_read(struct sandbox *box, size_t *count, struct error *err)
{
    if (profile_require(box->profile, FEATURE_METRICS, err) < 0)
        return NULL;
    struct usage usage;
    if (is_due(box, true) && box->profile->measure(box->info.id, &usage, err) == 0)
        record(box, &usage, FRESH_MS);

    HOLD(&registry_lock);
    *count = box->gauge.count;
    struct sample *copy = calloc(*count + 1, sizeof *copy);
    if (!copy)
        (void)error_no_memory(err);
    else if (*count > 0)
        memcpy(copy, box->gauge.samples, *count * sizeof *copy);
    return copy;
}

bool metrics_latest(const struct sandbox *box, struct sample *sample)
{
    HOLD(&registry_lock);
    if (box->gauge.count > 0)
        *sample = box->gauge.samples[box->gauge.count - 1];
    return box->gauge.count > 0;
}

/* Only growth counts, so that a sandbox can be made to empty one. */
static bool overfills_volume(struct sandbox *box)
{
    int64_t excess = 0, before = box->volume_excess;
    struct error ignored;
    struct usage usage;
    struct mount mount;
    for (size_t i = 0; mounts_get(box->info.spec.mounts, i, &mount); i++)
        if (mount.volume && box->profile->measure(mount.volume, &usage, &ignored) == 0)
            excess += MAX(0, usage.disk_bytes / (int64_t)MIB - mount.volume_mb);
    box->volume_excess = excess;
    return before >= 0 && excess > before;
}

/* One that is over its limit is not paused instead, as it could then be resumed to write more. */
static void check(struct sandbox *box)
{
    struct error ignored;
    struct usage usage;
    bool due = box->profile->features & FEATURE_METRICS && is_due(box, false);
    bool watched =
        box->profile->disk_needs_watching && sandbox_status(box).state == SANDBOX_RUNNING;
    if ((!due && !watched) || box->profile->measure(box->info.id, &usage, &ignored) < 0)
        return;
    if (due)
        record(box, &usage, SAMPLE_EVERY_MS);
    bool over_memory =
        usage.lacks_cgroup && usage.memory_bytes / (int64_t)MIB > box->info.spec.limits.memory_mb;
    if (watched &&
        (over_memory || usage.disk_bytes / (int64_t)MIB > box->info.spec.limits.disk_mb ||
         overfills_volume(box))) {
        HOLD(&box->changing);
        if (box->status.state == SANDBOX_RUNNING)
            (void)lifecycle_end(box, over_memory ? ENDED_OVER_MEMORY : ENDED_OUT_OF_DISK, &ignored);
    }
}

/* The profile's weaknesses are those of the sandboxes that this server starts. */
static void warn_if_weaker(struct sandbox *box)
{
    struct error ignored;
    struct usage usage;
    const struct profile *profile = box->profile;
    if (profile->disk_needs_watching && !profile->memory_needs_watching && profile->weaknesses &&
        profile->measure(box->info.id, &usage, &ignored) == 0 && usage.lacks_cgroup)
        journal_warn(box, "was started with no cgroup, so its CPU is not limited and its memory "
                          "is only polled");
}

static void visit_all(void (*visit)(struct sandbox *box))
{
    struct error ignored;
    auto_sandbox_list struct sandbox_list all = {0};
    (void)sandbox_search(
        &(struct sandbox_search){.tenant = ANY_TENANT, .limit = SIZE_MAX, .unseen_too = true}, &all,
        &ignored);
    for (size_t i = 0; i < all.count; i++)
        visit(all.items[i]);
}

static void *run(void *unused)
{
    visit_all(warn_if_weaker);
    for (;;) {
        int64_t began = clock_steady_ms();
        visit_all(check);
        clock_sleep_ms((int)MAX(ROUND_MS, REST_TO_WORK * (clock_steady_ms() - began)));
    }
    return NULL;
}

int metrics_start(struct error *err)
{
    return thread_start(run, NULL, err);
}
