#include "guest/workload.h"

#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "base/io.h"
#include "guest/descendants.h"
#include "guest/modes.h"

/* A few more than the limit, so that a sandbox full of processes can still be put right. */
#define RESCUE_PROCESSES 8
#define EXIT_NOT_CONFINED 126

static struct workload workload;
static bool has_clone3;

int workload_init(const struct workload *given, struct error *err)
{
    workload = *given;
    if (workload.is_plain)
        return prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 ? error_system(err, "becoming a subreaper") : 0;

    has_clone3 = syscall(SYS_clone3, NULL, 0) >= 0 || errno != ENOSYS;

    /* The guest keeps the capability, but no program that it starts can gain it. */
    if (prctl(PR_CAPBSET_DROP, CAP_SYS_ADMIN) < 0)
        return error_system(err, "dropping a capability");
    return 0;
}

bool workload_is_plain(void)
{
    return workload.is_plain;
}

/* The number that follows `label` in one of the kernel's files. */
static int64_t read_counter(int fd, const char *label)
{
    char text[512] = "";
    const char *at = pread(fd, text, sizeof text - 1, 0) > 0 ? strstr(text, label) : NULL;
    return at ? strtoll(at + strlen(label), NULL, 10) : 0;
}

int64_t workload_process_count(void)
{
    return workload.process_count < 0 ? descendants_count()
                                      : read_counter(workload.process_count, "");
}

int64_t workload_oom_kills(void)
{
    return read_counter(workload.memory_events, "oom_kill ");
}

static bool join_cgroups(void)
{
    for (size_t i = 0; i < COUNT(workload.join); i++)
        if (workload.join[i] >= 0 && write(workload.join[i], "0", 1) < 0)
            return false;
    return true;
}

/* seccomp cannot read clone3's flags, and only a guest that has a v2 cgroup is allowed it. Told
 * that it is missing, every libc falls back on clone. */
static bool forbid_clone3(void)
{
    static struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_clone3, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog program = {COUNT(code), code};
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) == 0;
}

static bool drop_sys_admin(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    if (syscall(SYS_capget, &header, sets) < 0)
        return false;
    sets[0].effective &= ~CAP_TO_MASK(CAP_SYS_ADMIN);
    sets[0].permitted &= ~CAP_TO_MASK(CAP_SYS_ADMIN);
    return syscall(SYS_capset, &header, sets) == 0;
}

static bool isolate(bool in_cgroup)
{
    return (in_cgroup || join_cgroups()) && unshare(CLONE_NEWCGROUP) == 0 &&
           (!has_clone3 || forbid_clone3());
}

static void confine(enum workload_kind kind, bool in_cgroup, const int *keep, size_t keep_count)
{
    if ((!workload.is_plain && !isolate(in_cgroup)) ||
        (kind == WORKLOAD_COMMAND && workload.plain_modes && !modes_restrict()) ||
        (!workload.is_plain && !drop_sys_admin()))
        _exit(EXIT_NOT_CONFINED);
    io_close_others(keep, keep_count);

    /* Should the whole host run short of memory, workloads go first. */
    struct error ignored;
    (void)file_set(AT_FDCWD, "/proc/self/oom_score_adj", &ignored, "500");

    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

pid_t workload_fork(enum workload_kind kind, const int *keep, size_t keep_count, struct error *err)
{
    /* The kernel lets a process join a cgroup that is full, so the counting falls to us. */
    if (!workload.is_plain && workload_process_count() >= workload.process_limit + RESCUE_PROCESSES)
        return error_set(err, ERROR_LIMIT,
                         "the sandbox has reached its limit of %jd processes: kill a command first",
                         (intmax_t)workload.process_limit);

    /* Being born in a v2 cgroup takes microseconds, and moving to one takes milliseconds. */
    struct clone_args args = {
        .flags = CLONE_INTO_CGROUP,
        .exit_signal = SIGCHLD,
        .cgroup = (uint64_t)workload.cgroup,
    };
    pid_t pid = workload.cgroup < 0 ? -1 : (pid_t)syscall(SYS_clone3, &args, sizeof args);
    bool in_cgroup = pid >= 0;
    if (!in_cgroup && (pid = fork()) < 0)
        return error_system(err, "starting a process");
    if (pid == 0)
        confine(kind, in_cgroup, keep, keep_count);
    return pid;
}
