#include "warden/init.h"

#include <grp.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <sys/fsuid.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "warden/filter.h"
#include "warden/rootfs.h"
#include "warden/skills.h"

#define HOSTNAME "sandbox"
#define GUEST_NICE (-10)
#define BIT(capability) ((uint64_t)1 << (capability))

/* Docker's default set without NET_RAW and MKNOD. SYS_ADMIN is for the guest, to confine its
 * children; it keeps it from them. */
static const uint64_t kept_capabilities =
    BIT(CAP_AUDIT_WRITE) | BIT(CAP_CHOWN) | BIT(CAP_DAC_OVERRIDE) | BIT(CAP_FOWNER) |
    BIT(CAP_FSETID) | BIT(CAP_KILL) | BIT(CAP_NET_BIND_SERVICE) | BIT(CAP_SETFCAP) |
    BIT(CAP_SETGID) | BIT(CAP_SETPCAP) | BIT(CAP_SETUID) | BIT(CAP_SYS_CHROOT) | BIT(CAP_SYS_ADMIN);

/* Nothing of the way that hutch itself was started may reach a sandbox. */
static int reset_process(struct error *err)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    for (int number = 1; number < NSIG; number++)
        syscall(SYS_rt_sigaction, number, (uint64_t[4]){0}, NULL, NSIG / 8); /* libc skips two */

    /* A limit of exactly 1 also stops the kernel from piping a core dump to the host's
     * collector. */
    (void)setrlimit(RLIMIT_CORE, &(struct rlimit){1, 1});

    /* The guest must get a turn among a thousand busy siblings. Its children start at 0 again. */
    (void)setpriority(PRIO_PROCESS, 0, GUEST_NICE);
    (void)sched_setscheduler(0, SCHED_OTHER | SCHED_RESET_ON_FORK, &(struct sched_param){0});
    return setsid() < 0 ? error_system(err, "starting a session") : 0;
}

static int make_namespaces(struct error *err)
{
    if (unshare(CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS) < 0 ||
        sethostname(HOSTNAME, strlen(HOSTNAME)) < 0 || setdomainname("", 0) < 0)
        return error_system(err, "making the sandbox's namespaces");

    struct ifreq loopback = {.ifr_name = "lo", .ifr_flags = IFF_UP};
    auto_fd int probe = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (probe < 0 || ioctl(probe, SIOCSIFFLAGS, &loopback) < 0)
        return error_system(err, "bringing up the loopback interface");
    return 0;
}

/* These settings belong to the sandbox's network namespace, not to the host's. They stand in for
 * capabilities, which root inside does not hold over it. */
static int open_up_network(int sysctl, uid_t first_id, struct error *err)
{
    if (file_set(sysctl, "net/ipv4/ip_unprivileged_port_start", err, "0") < 0)
        return -1;
    return file_set(sysctl, "net/ipv4/ping_group_range", err, "%u %u", first_id,
                    first_id + RANGE_SIZE - 1);
}

/* Like /dev/shm, System V segments are memory that no killing frees. This too is the sandbox's
 * own. */
static int cap_shared_memory(int sysctl, const struct limits *limits, struct error *err)
{
    return file_set(sysctl, "kernel/shmall", err, "%" PRId64,
                    limits->memory_mb / 4 * (int64_t)MIB / getpagesize());
}

/* In place of a cgroup's limit. This binds each user, and the user namespace binds their sum. */
static int cap_processes(const struct limits *limits, struct error *err)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NPROC, &limit);
    limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_max, (rlim_t)limits->processes);
    return setrlimit(RLIMIT_NPROC, &limit) < 0 ? error_system(err, "limiting processes") : 0;
}

static int give_up_the_host(const struct init_plan *plan, int user_namespace, int sysctl,
                            struct error *err)
{
    if (setns(user_namespace, CLONE_NEWUSER) < 0 || setgroups(0, NULL) < 0 ||
        setresgid(0, 0, 0) < 0 || setresuid(0, 0, 0) < 0)
        return error_system(err, "entering the user namespace");

    /* A second lock on new user namespaces, behind seccomp's. This setting is the sandbox's own. */
    if (file_set(sysctl, "user/max_user_namespaces", err, "0") < 0)
        return -1;

    /* On the host, a file's capabilities are as good as a setuid bit. */
    uint64_t kept = kept_capabilities & ~(plan->shares.writes_to_host ? BIT(CAP_SETFCAP) : 0);
    for (int capability = 0; capability < 64; capability++)
        if (!(kept & BIT(capability)) && prctl(PR_CAPBSET_DROP, capability) < 0 && errno != EINVAL)
            return error_system(err, "dropping capability %d", capability);
    return 0;
}

struct command_line {
    const char *argv[16];
    struct short_path words[16];
    size_t count;
};

static void add_option(struct command_line *line, const char *name, int64_t value)
{
    struct short_path *word = &line->words[line->count];
    text_format(word->text, sizeof word->text, "--%s=%" PRId64, name, value);
    line->argv[line->count++] = word->text;
}

static void pass_descriptor(struct command_line *line, const char *name, int fd)
{
    if (fd >= 0 && fcntl(fd, F_SETFD, 0) == 0)
        add_option(line, name, fd);
}

static int become_guest(const struct warden *warden, const struct init_plan *plan, int link,
                        struct error *err)
{
    /* Only what is named below survives the exec (CVE-2024-21626). */
    int null = open("/dev/null", O_RDWR);
    if (null < 0 || dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0 ||
        dup2(null, STDERR_FILENO) < 0 ||
        close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC) < 0)
        return error_system(err, "closing the warden's descriptors");

    struct command_line line = {.argv = {"hutch-guest"}, .count = 1};
    pass_descriptor(&line, "ready", link);
    pass_descriptor(&line, "listen", plan->listener);
    pass_descriptor(&line, "cgroup", plan->cgroups.work_dir);
    for (size_t i = 0; i < CONTROLLER_COUNT; i++)
        pass_descriptor(&line, "join", plan->cgroups.work_join[i]);
    pass_descriptor(&line, "memory-events", plan->cgroups.memory_events);
    pass_descriptor(&line, "process-count", plan->cgroups.process_count);
    add_option(&line, "process-limit", plan->limits.processes);
    add_option(&line, "plain-modes", plan->shares.writes_to_host);

    if (plan->shares.has_volume && filter_guard_volumes(err) < 0)
        return -1;

    /* No no_new_privs, or sudo would not work. It can raise nobody above the sandbox's root. */
    if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &warden->filter) < 0)
        return error_system(err, "loading the seccomp filter");
    execveat(plan->program, "", (char *const *)line.argv, (char *const[]){NULL}, AT_EMPTY_PATH);
    return error_system(err, "starting the guest");
}

static int attach_shares(const struct shares *shares, int link, int root, struct error *err)
{
    for (size_t i = 0; i < shares->count; i++) {
        auto_fd int mount = io_receive_fd(link);
        if (mount < 0)
            return error_system(err, "receiving a mount");
        if (share_attach(&shares->items[i], mount, root, err) < 0)
            return -1;
    }
    return 0;
}

/* Returns only on failure. The process then exits, so nothing here needs closing. */
static int run(const struct warden *warden, const struct init_plan *plan, int link,
               struct error *err)
{
    if (cgroup_join(plan->cgroups.guest_join, err) < 0 || reset_process(err) < 0)
        return -1;

    setfsuid(plan->first_id);
    setfsgid(plan->first_id);
    struct kernel_mounts mounts = {.borrows_devices = warden->is_rootless};
    if (make_namespaces(err) < 0)
        return -1;
    int network = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
    if (network < 0 || io_send_fd(plan->networked, network, 0) < 0)
        return error_system(err, "telling the worker of the network");
    if (rootfs_prepare(plan->first_id, &plan->limits, &mounts, err) < 0)
        return -1;

    /* Opened before a read-only mount covers it. */
    int sysctl = openat(mounts.proc, "sys", O_PATH | O_CLOEXEC);
    if (open_up_network(sysctl, plan->first_id, err) < 0)
        return -1;
    /* Older kernels let only the host's root set this. */
    if (cap_shared_memory(sysctl, &plan->limits, err) < 0 && !warden->is_rootless)
        return -1;

    int user_namespace = io_receive_fd(link);
    int root = user_namespace < 0 ? -1 : io_receive_fd(link);
    if (root < 0)
        return error_system(err, "receiving the sandbox's disk");
    if (rootfs_attach(root, err) < 0 || attach_shares(&plan->shares, link, root, err) < 0 ||
        rootfs_enter(root, &mounts, err) < 0 || skills_protect_at_start(err) < 0 ||
        give_up_the_host(plan, user_namespace, sysctl, err) < 0 ||
        (!cgroups_exist(&warden->cgroups) && cap_processes(&plan->limits, err) < 0))
        return -1;
    return become_guest(warden, plan, link, err);
}

pid_t init_start(const struct warden *warden, const struct init_plan *plan, int *link,
                 struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_system(err, "making a socket pair");

    struct clone_args args = {.flags = CLONE_NEWPID, .exit_signal = SIGCHLD};
    if (plan->cgroups.guest_dir >= 0) {
        args.flags |= CLONE_INTO_CGROUP;
        args.cgroup = (uint64_t)plan->cgroups.guest_dir;
    }
    pid_t pid = (pid_t)syscall(SYS_clone3, &args, sizeof args);
    if (pid == 0) {
        close(ends[0]);
        struct channel worker = CHANNEL(ends[1]);
        run(warden, plan, worker.fd, err);
        channel_finish(&worker, err, WAIT_FOREVER);
        _exit(1);
    }
    fd_close(&ends[1]);
    *link = ends[0];
    return pid < 0 ? error_system(err, "starting the sandbox's first process") : pid;
}
