#include "warden/freezer.h"

#include "base/file.h"
#include "warden/cgroup.h"
#include "warden/tracer.h"

#define FREEZE_TIMEOUT_MS 20000

static int set_frozen(const struct record *record, bool frozen, struct error *err)
{
    auto_fd int cgroup = cgroup_open(&record->cgroups, CONTROLLER_FREEZER, record->id, "");
    if (cgroup < 0)
        return error_system(err, "opening the sandbox's freezer");
    return record->cgroups.unified
               ? file_set(cgroup, "cgroup.freeze", err, "%d", frozen)
               : file_set(cgroup, "freezer.state", err, "%s", frozen ? "FROZEN" : "THAWED");
}

bool freezer_is_frozen(const struct record *record)
{
    if (!cgroups_exist(&record->cgroups))
        return tracer_is_frozen(record);
    struct error unknown;
    bool unified = record->cgroups.unified;
    auto_buf struct buf state = BUF(KIB);
    auto_fd int cgroup = cgroup_open(&record->cgroups, CONTROLLER_FREEZER, record->id, "");
    return file_read(cgroup, unified ? "cgroup.freeze" : "freezer.state", &state, &unknown) == 0 &&
           text_after(buf_str(&state), unified ? "1" : "FR"); /* FREEZING, or FROZEN */
}

static bool all_have_stopped(const struct record *record)
{
    struct error unknown;
    bool unified = record->cgroups.unified;
    auto_buf struct buf state = BUF(KIB);
    auto_fd int cgroup = cgroup_open(&record->cgroups, CONTROLLER_FREEZER, record->id, "");
    return file_read(cgroup, unified ? "cgroup.events" : "freezer.state", &state, &unknown) == 0 &&
           strstr(buf_str(&state), unified ? "frozen 1" : "FROZEN");
}

int freezer_thaw(const struct record *record, struct error *err)
{
    return cgroups_exist(&record->cgroups) ? set_frozen(record, false, err)
                                           : tracer_thaw(record, err);
}

int freezer_freeze(const struct record *record, struct error *err)
{
    if (!cgroups_exist(&record->cgroups))
        return tracer_freeze(record, err);
    int64_t deadline = clock_steady_ms() + FREEZE_TIMEOUT_MS;
    for (useconds_t nap = 50; clock_steady_ms() < deadline; nap = MIN(2 * nap, 10000)) {
        /* Asked again each time, since on v1 a process that was forking can slip through. */
        if (set_frozen(record, true, err) < 0)
            return -1;
        if (all_have_stopped(record))
            return 0;
        usleep(nap);
    }
    (void)freezer_thaw(record, err);
    return error_set(err, ERROR_UNAVAILABLE,
                     "a process in the sandbox could not be stopped: try again");
}
