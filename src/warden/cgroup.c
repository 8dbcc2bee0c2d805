#include "warden/cgroup.h"

#include <inttypes.h>
#include <sys/mount.h>

#include "base/file.h"

/* Room for the output that the guest holds, and for what each child that it forks costs before it
 * joins the workload, which was measured at up to 127 KiB. */
#define GUEST_MEMORY_MB(limits) (128 + (limits)->processes / 4)
#define CPU_PERIOD_US 100000
#define EMPTY_TIMEOUT_MS 60000

static int make_cgroup(const char *root, const char *id, const char *suffix, struct error *err)
{
    char path[PATH_MAX];
    text_format(path, sizeof path, "%s/%s%s", root, id, suffix);
    return file_make_dir(AT_FDCWD, path, 0755, err);
}

int cgroup_open(const struct cgroup_roots *roots, enum controller controller, const char *id,
                const char *suffix)
{
    char path[PATH_MAX];
    const char *root = roots->paths[roots->unified ? 0 : controller];
    text_format(path, sizeof path, "%s/%s%s", root, id, suffix);
    errno = ENOENT;
    return *root ? open(path, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
}

static int open_control(int cgroup, const char *name, int flags, int *fd, struct error *err)
{
    *fd = openat(cgroup, name, flags | O_CLOEXEC);
    return *fd < 0 ? error_system(err, "opening the cgroup's %s", name) : 0;
}

/* Swap does not extend the limit. Its file is missing where the kernel does not count swap. */
static int limit_memory(int cgroup, bool unified, int64_t mb, struct error *err)
{
    const char *swap = unified ? "memory.swap.max" : "memory.memsw.limit_in_bytes";
    if (file_set(cgroup, unified ? "memory.max" : "memory.limit_in_bytes", err, "%" PRId64 "M",
                 mb) < 0)
        return -1;
    if (file_set(cgroup, swap, err, "%" PRId64 "M", unified ? 0 : mb) < 0 && errno != ENOENT)
        return -1;
    return 0;
}

static int limit_processes(int cgroup, const struct limits *limits, struct cgroup_handles *handles,
                           struct error *err)
{
    if (file_set(cgroup, "pids.max", err, "%" PRId64, limits->processes) < 0)
        return -1;
    return open_control(cgroup, "pids.current", O_RDONLY, &handles->process_count, err);
}

/* Joining through "tasks" rather than "cgroup.procs" spares the kernel an RCU grace period. */
static int make_legacy(const char *root, const char *id, const char *suffix, int *join,
                       struct error *err)
{
    auto_fd int cgroup = make_cgroup(root, id, suffix, err);
    if (cgroup < 0 || open_control(cgroup, "tasks", O_WRONLY, join, err) < 0)
        return -1;
    return fd_take(&cgroup);
}

static int create_legacy(const struct cgroup_roots *roots, const char *id,
                         const struct limits *limits, struct cgroup_handles *handles,
                         struct error *err)
{
    const char *memory_root = roots->paths[CONTROLLER_MEMORY];
    auto_fd int guest =
        make_legacy(memory_root, id, ".guest", &handles->guest_join[CONTROLLER_MEMORY], err);
    if (guest < 0 || limit_memory(guest, false, GUEST_MEMORY_MB(limits), err) < 0)
        return -1;

    auto_fd int memory =
        make_legacy(memory_root, id, "", &handles->work_join[CONTROLLER_MEMORY], err);
    if (memory < 0 || limit_memory(memory, false, limits->memory_mb, err) < 0 ||
        open_control(memory, "memory.oom_control", O_RDONLY, &handles->memory_events, err) < 0)
        return -1;

    /* On v1 TCP buffers are counted apart, and not at all until they have a limit. */
    if (file_set(memory, "memory.kmem.tcp.limit_in_bytes", err, "%" PRId64 "M",
                 limits->memory_mb / 2) < 0 &&
        errno != ENOENT)
        return -1;

    auto_fd int pids = make_legacy(roots->paths[CONTROLLER_PIDS], id, "",
                                   &handles->work_join[CONTROLLER_PIDS], err);
    if (pids < 0 || limit_processes(pids, limits, handles, err) < 0)
        return -1;

    for (int i = CONTROLLER_CPU; i <= CONTROLLER_FREEZER; i++) {
        auto_fd int cgroup = make_legacy(roots->paths[i], id, "", &handles->guest_join[i], err);
        if (cgroup < 0)
            return -1;
    }
    return 0;
}

/* On v1 a process may be moved through a file that the host's root opened, or its own user did. */
static int reopen_as(uid_t user, int join[CONTROLLER_COUNT], struct error *err)
{
    int result = seteuid(user);
    for (size_t i = 0; i < CONTROLLER_COUNT && result >= 0; i++) {
        auto_fd int opened = fd_take(&join[i]);
        if (opened >= 0)
            result = join[i] = open(file_fd_path(opened, NULL).text, O_WRONLY | O_CLOEXEC);
    }
    return seteuid(0) < 0 || result < 0 ? error_system(err, "opening the cgroups for the guest")
                                        : 0;
}

static int create_unified(const struct cgroup_roots *roots, const char *id,
                          const struct limits *limits, uid_t owner, struct cgroup_handles *handles,
                          struct error *err)
{
    const char *root = roots->paths[0];
    auto_fd int both = make_cgroup(root, id, "", err);
    if (both < 0 || file_set(both, "cgroup.subtree_control", err, "+memory +pids") < 0)
        return -1;

    int guest = handles->guest_dir = make_cgroup(root, id, "/guest", err);
    if (guest < 0 || limit_memory(guest, true, GUEST_MEMORY_MB(limits), err) < 0 ||
        file_set(guest, "pids.max", err, "%d", GUEST_PROCESSES) < 0)
        return -1;

    auto_fd int work = make_cgroup(root, id, "/work", err);
    if (work < 0 || limit_memory(work, true, limits->memory_mb, err) < 0 ||
        limit_processes(work, limits, handles, err) < 0 ||
        open_control(work, "memory.events", O_RDONLY, &handles->memory_events, err) < 0 ||
        open_control(work, "cgroup.procs", O_WRONLY, &handles->work_join[0], err) < 0)
        return -1;

    /* To start a child in "work" the guest must own these two files, and no limit is among them.
     * Its descriptor is the root of a detached mount, so ".." leads nowhere (CVE-2024-21626). */
    handles->work_dir = open_tree(work, "", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_EMPTY_PATH);
    if (handles->work_dir < 0 || fchownat(both, "cgroup.procs", owner, owner, 0) < 0 ||
        fchownat(work, "cgroup.procs", owner, owner, 0) < 0)
        return error_system(err, "handing the workload's cgroup to the guest");
    return 0;
}

int cgroup_create(const struct warden *warden, const char *id, const struct limits *limits,
                  uid_t owner, struct cgroup_handles *handles, struct error *err)
{
    handles->guest_dir = handles->work_dir = handles->process_count = handles->memory_events = -1;
    for (size_t i = 0; i < CONTROLLER_COUNT; i++)
        handles->guest_join[i] = handles->work_join[i] = -1;

    const struct cgroup_roots *roots = &warden->cgroups;
    if (!cgroups_exist(roots))
        return 0;
    if (roots->unified)
        return create_unified(roots, id, limits, owner, handles, err);
    if (create_legacy(roots, id, limits, handles, err) < 0)
        return -1;
    return warden->is_rootless ? reopen_as(owner, handles->work_join, err) : 0;
}

int cgroup_limit_cpu(const struct cgroup_roots *roots, const char *id, int64_t cpus,
                     struct error *err)
{
    if (!roots->limits_cpu)
        return 0;
    const int64_t quota_us = cpus * CPU_PERIOD_US;
    auto_fd int cgroup = cgroup_open(roots, CONTROLLER_CPU, id, "");
    if (roots->unified)
        return file_set(cgroup, "cpu.max", err, "%" PRId64 " %d", quota_us, CPU_PERIOD_US);

    /* EINVAL means that a cgroup above ours has a tighter quota, which then binds. */
    return file_set(cgroup, "cpu.cfs_quota_us", err, "%" PRId64, quota_us) < 0 && errno != EINVAL
               ? -1
               : 0;
}

int cgroup_join(const int join[CONTROLLER_COUNT], struct error *err)
{
    for (size_t i = 0; i < CONTROLLER_COUNT; i++)
        if (join[i] >= 0 && write(join[i], "0", 1) < 0)
            return error_system(err, "joining the sandbox's cgroup");
    return 0;
}

static int remove_cgroup(const char *root, const char *id, const char *suffix, struct error *err)
{
    char path[PATH_MAX];
    text_format(path, sizeof path, "%s/%s%s", root, id, suffix);
    int64_t deadline = clock_steady_ms() + EMPTY_TIMEOUT_MS;
    while (rmdir(path) < 0 && errno != ENOENT) {
        if (errno != EBUSY || clock_steady_ms() > deadline)
            return error_system(err, "removing %s", path);
        clock_sleep_ms(2);
    }
    return 0;
}

int cgroup_remove(const struct cgroup_roots *roots, const char *id, struct error *err)
{
    const char *first = roots->paths[0];
    if (!cgroups_exist(roots))
        return 0;
    if (roots->unified && remove_cgroup(first, id, "/work", err) < 0)
        return -1;
    if (remove_cgroup(first, id, roots->unified ? "/guest" : ".guest", err) < 0)
        return -1;
    for (size_t i = 0; i < CONTROLLER_COUNT; i++)
        if (roots->paths[i][0] && remove_cgroup(roots->paths[i], id, "", err) < 0)
            return -1;
    return 0;
}
