#include "warden/weakness.h"

static const char *const always[] = {
    "All sandboxes have the same ids on the host, so only namespaces keep them from one another, "
    "and they share one user's allowances, such as inotify's.",
    "The gateway runs as the user who started it, so a fault in it exposes all that they can "
    "reach.",
    "In a sandbox with a mounted folder, the template's user is that same user on the host.",
    "Disk is polled: a sandbox can go over its limit for a moment, and is then ended.",
};

static const char *const without_cgroup[] = {
    "Memory is polled, and only what processes have mapped counts: a sandbox found over its limit "
    "is ended, but it can exhaust the host's.",
    "Processes are limited by an rlimit. A pause holds them by ptrace, and ends if that holder is "
    "killed.",
};

void weaknesses_put(const struct warden *warden, struct frame_writer frame)
{
    for (size_t i = 0; i < COUNT(always) && warden->is_rootless; i++)
        frame_put_str(frame, WARDEN_WEAKNESS, always[i]);
    if (!warden->cgroups.limits_cpu)
        frame_put_str(frame, WARDEN_WEAKNESS, "CPU is not limited.");
    for (size_t i = 0; i < COUNT(without_cgroup) && !cgroups_exist(&warden->cgroups); i++)
        frame_put_str(frame, WARDEN_WEAKNESS, without_cgroup[i]);
}
