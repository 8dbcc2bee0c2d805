/* At start, compares the store with what is really running. A clean stop is no different from a
 * crash: neither leaves a note. */
#include "base/clock.h"
#include "base/lock.h"
#include "base/log.h"
#include "base/text.h"
#include "sandbox/admission.h"
#include "sandbox/lifecycle.h"
#include "sandbox/monitor.h"
#include "sandbox/persist.h"
#include "sandbox/quota.h"

static int load(const struct sandbox_row *row, struct error *err)
{
    auto_sandbox struct sandbox *box = persist_load(row, err);
    if (!box)
        return -1;
    admission_impose(box);
    HOLD(&registry_lock);
    return registry_add(box, err);
}

static int match(const char *id, int exit_fd, void *profile, struct error *err)
{
    auto_fd int owned = exit_fd;
    auto_sandbox struct sandbox *box = sandbox_find_unchecked(id, err);
    if (!box) {
        log_info("removing sandbox %s, which was left half made or half removed", id);
        return ((const struct profile *)profile)->remove(id, err);
    }
    HOLD(&registry_lock);
    box->exit_fd = fd_take(&owned);
    return box->exit_fd < 0 ? 0 : monitor_watch(box, err);
}

/* Returns whether it lives on. */
static bool settle(struct sandbox *box)
{
    HOLD(&box->changing);
    const char *reason = box->exit_fd < 0 ? "it stopped while the server was away"
                         : box->status.deadline_ms <= clock_now_ms()
                             ? "it expired while the server was away"
                             : NULL;
    struct error logged;
    if (reason)
        (void)lifecycle_end(box, reason, &logged);
    return !reason;
}

int sandboxes_start(const struct admission_caps *caps, struct error *err)
{
    admission_prepare(caps);
    if (monitor_prepare(err) < 0 || store_each_sandbox(load, err) < 0)
        return -1;
    for (size_t i = 0; profile_at(i); i++)
        if (profile_at(i)->survey(match, (void *)profile_at(i), err) < 0)
            return error_wrap(err, "looking for running sandboxes");

    auto_sandbox_list struct sandbox_list all = {0};
    if (sandbox_search(&(struct sandbox_search){.tenant = ANY_TENANT, .limit = SIZE_MAX}, &all,
                       err) < 0)
        return -1;
    size_t adopted = 0;
    for (size_t i = 0; i < all.count; i++)
        adopted += settle(all.items[i]);
    if (adopted)
        log_info("adopted %zu sandbox%s", adopted, adopted == 1 ? "" : "es");
    return monitor_start(err) < 0 ? -1 : quota_start(err);
}
