#include "warden/usage.h"

#include "base/file.h"
#include "warden/census.h"
#include "warden/cgroup.h"
#include "warden/disk.h"
#include "warden/pool.h"
#include "warden/record.h"

struct counter {
    const char *suffix; /* of the cgroup's name */
    const char *file;
    const char *label; /* that starts its line, if the file has several */
    int64_t divisor;
};

static const struct {
    int tag;
    enum controller controller;
    struct counter legacy, unified;
} counters[] = {
    {WARDEN_CPU_US,
     CONTROLLER_CPUACCT,
     {"", "cpuacct.usage", "", 1000},
     {"", "cpu.stat", "usage_usec ", 1}},
    {WARDEN_MEMORY_BYTES,
     CONTROLLER_MEMORY,
     {"", "memory.usage_in_bytes", "", 1},
     {"/work", "memory.current", "", 1}},
    {WARDEN_CACHE_BYTES,
     CONTROLLER_MEMORY,
     {"", "memory.stat", "cache ", 1},
     {"/work", "memory.stat", "file ", 1}},
    {WARDEN_SHARED_BYTES,
     CONTROLLER_MEMORY,
     {"", "memory.stat", "shmem ", 1},
     {"/work", "memory.stat", "shmem ", 1}},
    {WARDEN_GUEST_BYTES,
     CONTROLLER_MEMORY,
     {".guest", "memory.usage_in_bytes", "", 1},
     {"/guest", "memory.current", "", 1}},
    {WARDEN_GUEST_OOM_KILLS,
     CONTROLLER_MEMORY,
     {".guest", "memory.oom_control", "oom_kill ", 1},
     {"/guest", "memory.events", "oom_kill ", 1}},
};

static int64_t read_counter(const struct record *record, enum controller controller,
                            const struct counter *counter)
{
    struct error unknown;
    auto_buf struct buf text = BUF(16 * KIB);
    auto_fd int cgroup = cgroup_open(&record->cgroups, controller, record->id, counter->suffix);
    (void)file_read(cgroup, counter->file, &text, &unknown);
    for (char *rest = text.data, *line; (line = strsep(&rest, "\n"));)
        if (text_after(line, counter->label))
            return strtoll(line + strlen(counter->label), NULL, 10) / counter->divisor;
    return 0;
}

int usage_measure(const struct warden *warden, const struct frame *request, struct channel *gateway,
                  struct error *err)
{
    const char *id = request_name(request, WARDEN_ID, err);
    if (!id)
        return -1;
    auto_record struct record record;
    int64_t disk_bytes;
    /* A volume has a disk and no record. */
    if ((record_open(warden, id, O_NONBLOCK, &record, err) < 0 && err->kind != ERROR_NOT_FOUND) ||
        disk_measure(warden, id, &disk_bytes, err) < 0)
        return -1;
    struct frame_writer usage = frame_begin(&gateway->out, WARDEN_USAGE);
    frame_put_int(usage, WARDEN_DISK_BYTES, disk_bytes);
    if (record.current && !cgroups_exist(&record.cgroups)) {
        frame_put_int(usage, WARDEN_HAS_CGROUPS, false);
        census_measure(&record, usage);
    }
    for (size_t i = 0; i < COUNT(counters) && cgroups_exist(&record.cgroups); i++)
        frame_put_int(
            usage, counters[i].tag,
            read_counter(&record, counters[i].controller,
                         record.cgroups.unified ? &counters[i].unified : &counters[i].legacy));
    return 0;
}

int usage_measure_pool(const struct warden *warden, const struct frame *request,
                       struct channel *gateway, struct error *err)
{
    frame_put_int(frame_begin(&gateway->out, WARDEN_USAGE), WARDEN_DISK_BYTES,
                  pool_room_mb(warden) * (int64_t)MIB);
    return 0;
}
