#include "sandbox/quota.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/thread.h"
#include "sandbox/lifecycle.h"

#define PAUSE_MS 1000
#define REST_TO_WORK 5

static void check(struct sandbox *box)
{
    struct error ignored;
    int64_t used_mb;
    if (box->profile->measure_disk &&
        box->profile->measure_disk(box->info.id, &used_mb, &ignored) == 0 &&
        used_mb > box->info.spec.limits.disk_mb) {
        HOLD(&box->changing);
        (void)lifecycle_end(box, "it went over its limit on disk", &ignored);
    }
}

static void check_all(void)
{
    struct error ignored;
    auto_sandbox_list struct sandbox_list all = {0};
    (void)sandbox_search(&(struct sandbox_search){.tenant = ANY_TENANT, .limit = SIZE_MAX}, &all,
                         &ignored);
    for (size_t i = 0; i < all.count; i++)
        check(all.items[i]);
}

static void *run(void *unused)
{
    for (;;) {
        int64_t began = clock_steady_ms();
        check_all();
        clock_sleep_ms((int)MAX(PAUSE_MS, REST_TO_WORK * (clock_steady_ms() - began)));
    }
    return NULL;
}

int quota_start(struct error *err)
{
    for (size_t i = 0; profile_at(i); i++)
        if (profile_at(i)->measure_disk)
            return thread_start(run, NULL, err);
    return 0;
}
