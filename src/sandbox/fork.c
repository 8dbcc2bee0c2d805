#include "sandbox/fork.h"

#include "base/lock.h"
#include "base/log.h"
#include "sandbox/lifecycle.h"
#include "sandbox/network.h"
#include "sandbox/persist.h"
#include "sandbox/startup.h"

int sandbox_fork(struct sandbox *source, const char *maker, int64_t lifetime_s,
                 struct fork_result *results, size_t count, struct error *err)
{
    if (profile_require(source->profile, FEATURE_COPY, err) < 0)
        return -1;
    auto_policy struct policy *policy = sandbox_policy(source);
    struct sandbox_spec spec = source->info.spec;
    spec.policy = policy;
    spec.workspace = NULL;
    spec.maker = maker;
    spec.lifetime_s = lifetime_s;
    spec.source_disk = source->info.id;

    /* Several are made from one copy, which has no row: if we stop meanwhile, it is swept. */
    char copy[SANDBOX_ID_SIZE] = "";
    int result;
    {
        HOLD(&source->changing);
        spec.retention_s = source->status.retention_s;
        result = lifecycle_check_running(source, err);
        if (result == 0 && count > 1) {
            persist_make_id('f', copy);
            spec.source_disk = copy;
            result = source->profile->copy(source->info.id, copy, false, err);
        } else if (result == 0) {
            results[0].box = lifecycle_create(&spec, &results[0].error);
        }
        if (result < 0 || (!*copy && !results[0].box))
            lifecycle_mend_source(source);
    }

    for (size_t i = 0; i < count && result == 0; i++) {
        if (*copy)
            results[i].box = lifecycle_create(&spec, &results[i].error);
        if (results[i].box) {
            journal_note(source, "forked into %s", results[i].box->info.id);
            journal_note(results[i].box, "forked from %s", source->info.id);
        }
    }

    struct error cleanup;
    if (*copy && source->profile->remove(copy, &cleanup) < 0)
        log_warning("removing the copy %s: %s", copy, cleanup.message);

    struct sandbox *made[FORKS_MAX];
    for (size_t i = 0; i < count; i++)
        made[i] = results[i].box;
    startup_settle(made, count);
    return result;
}
