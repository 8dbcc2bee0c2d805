#include "sandbox/admission.h"

#include <string.h>

#include "base/file.h"
#include "base/meter.h"
#include "sandbox/profile.h"

static struct ration places[NEED_COUNT] = {
    [NEED_DISK] =
        {.none_yours =
             "this tenant has as many sandboxes, snapshots, volumes and templates as it may "
             "(admission.tenant_disks): delete one first"},
    [NEED_PROCESSES] = {.none_left = "the server is running as many sandboxes as it may "
                                     "(admission.sandboxes): try again shortly",
                        .none_yours = "this tenant is running as many sandboxes as it may "
                                      "(admission.tenant_sandboxes): kill one first"},
    [NEED_KEEPER] = {.for_all = 256,
                     .for_one = 64,
                     .none_left =
                         "the server is serving too many volumes at once: try again shortly",
                     .none_yours =
                         "this tenant is using too many volumes at once: try again shortly"},
};

static struct ration sizes[NEED_COUNT] = {
    [NEED_DISK] = {.none_yours = "this tenant would have more disk than it may "
                                 "(admission.tenant_disk_mb): delete one, or ask for less"},
    [NEED_PROCESSES] = {.none_left = "the server's sandboxes would have more memory than they may "
                                     "(admission.memory_mb): try again shortly, or ask for less",
                        .none_yours = "this tenant's sandboxes would have more memory than it may "
                                      "(admission.tenant_memory_mb): kill one, or ask for less"},
};

static int64_t free_memory_mb;

static int64_t most_running(void)
{
    return places[NEED_PROCESSES].for_all;
}

METER(cap, "hutch_sandboxes_max", "How many may be running or frozen.", .read = most_running);

void admission_prepare(const struct admission_caps *caps)
{
    places[NEED_DISK].for_all = sizes[NEED_DISK].for_all = INT64_MAX;
    places[NEED_DISK].for_one = caps->tenant_disks;
    sizes[NEED_DISK].for_one = caps->tenant_disk_mb;
    places[NEED_PROCESSES].for_all = caps->sandboxes;
    places[NEED_PROCESSES].for_one = caps->tenant_sandboxes;
    sizes[NEED_PROCESSES].for_all = caps->memory_mb;
    sizes[NEED_PROCESSES].for_one = caps->tenant_memory_mb;
    free_memory_mb = caps->free_memory_mb;
}

static int check_host_memory(struct error *err)
{
    static const char label[] = "MemAvailable:";
    auto_buf struct buf table = BUF(16 * KIB);
    const char *line = file_read(AT_FDCWD, "/proc/meminfo", &table, err) < 0
                           ? NULL
                           : strstr(buf_str(&table), label);
    if (line && strtoll(line + strlen(label), NULL, 10) / 1024 < free_memory_mb)
        return error_set(
            err, ERROR_UNAVAILABLE,
            "the host is short of memory (admission.free_memory_mb): try again shortly");
    return 0;
}

/* A remote sandbox's memory and disk are not this host's, and are whatever its service says. */
static int64_t size_of(enum need need, const struct sandbox_spec *spec)
{
    struct error unknown;
    const struct profile *profile = spec->profile ? profile_find(spec->profile, &unknown) : NULL;
    if (profile && profile->is_remote)
        return 0;
    return need == NEED_DISK        ? spec->limits.disk_mb
           : need == NEED_PROCESSES ? spec->limits.memory_mb
                                    : 0;
}

static struct grant grant_of(enum need need, const struct sandbox_spec *spec, int64_t count)
{
    return (struct grant){{&places[need], spec->tenant, count},
                          {&sizes[need], spec->tenant, count * size_of(need, spec)}};
}

int admission_request(struct grant *grant, enum need need, const struct sandbox_spec *spec,
                      struct error *err)
{
    *grant = grant_of(need, spec, 0);
    if (share_resize(&grant->place, 1, err) == 0 &&
        share_resize(&grant->size, size_of(need, spec), err) == 0 &&
        (need != NEED_PROCESSES || check_host_memory(err) == 0))
        return 0;
    admission_return(grant);
    return -1;
}

void admission_impose(struct grant *grant, enum need need, const struct sandbox_spec *spec)
{
    *grant = grant_of(need, spec, 0);
    share_impose(&grant->place, 1);
    share_impose(&grant->size, size_of(need, spec));
}

void admission_return(struct grant *grant)
{
    share_return(&grant->place);
    share_return(&grant->size);
}

void admission_refund(enum need need, const struct sandbox_spec *spec)
{
    struct grant grant = grant_of(need, spec, 1);
    admission_return(&grant);
}
