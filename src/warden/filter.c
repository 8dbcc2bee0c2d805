#include "warden/filter.h"

#include <fcntl.h>
#include <linux/btrfs.h>
#include <linux/fs.h>
#include <linux/netlink.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

/* Names that this architecture or this libseccomp lacks are skipped. Whatever is in neither list
 * fails with ENOSYS, which programs take for an older kernel and work around.
 *
 * Asynchronous I/O is left out because its allowance, fs.aio-max-nr, is the whole host's.
 *
 * So is clone3, which hides its flags from seccomp. */
static const char allowed[] =
    /* files */
    "access chdir chmod chown close close_range copy_file_range creat dup dup2 dup3 faccessat "
    "faccessat2 fadvise64 fallocate fchdir fchmod fchmodat fchmodat2 fchown fchownat fcntl "
    "fdatasync flock fstat fstatfs fsync ftruncate futimesat getcwd getdents getdents64 ioctl "
    "lchown link linkat lseek lstat mkdir mkdirat mknod mknodat newfstatat open openat openat2 "
    "pipe pipe2 pread64 preadv preadv2 pwrite64 pwritev pwritev2 read readahead readlink "
    "readlinkat readv rename renameat renameat2 rmdir sendfile splice stat statfs statx symlink "
    "symlinkat sync_file_range syncfs tee truncate umask unlink unlinkat utime utimensat utimes "
    "vmsplice write writev chroot "
    "fgetxattr flistxattr fremovexattr fsetxattr getxattr lgetxattr listxattr llistxattr "
    "lremovexattr lsetxattr removexattr setxattr "
    /* waiting */
    "epoll_create epoll_create1 epoll_ctl epoll_pwait epoll_pwait2 epoll_wait eventfd eventfd2 "
    "futex futex_waitv get_robust_list inotify_add_watch inotify_init inotify_init1 "
    "inotify_rm_watch pause poll ppoll pselect6 select set_robust_list "
    /* memory */
    "brk get_mempolicy madvise mbind membarrier memfd_create mincore mlock mlock2 mlockall mmap "
    "mprotect mremap msync munlock munlockall munmap pkey_alloc pkey_free pkey_mprotect "
    "set_mempolicy "
    /* processes */
    "arch_prctl execve execveat exit exit_group fork getcpu getpgid getpgrp getpid getppid "
    "getpriority getrlimit getrusage getsid gettid ioprio_get ioprio_set pidfd_open prctl "
    "prlimit64 process_vm_readv process_vm_writev ptrace restart_syscall rseq "
    "sched_get_priority_max sched_get_priority_min sched_getaffinity sched_getattr sched_getparam "
    "sched_getscheduler sched_rr_get_interval sched_setaffinity sched_setattr sched_setparam "
    "sched_setscheduler sched_yield set_tid_address setpgid setpriority setrlimit setsid vfork "
    "wait4 waitid "
    /* identity, and confining oneself further */
    "capget capset getegid geteuid getgid getgroups getresgid getresuid getuid setfsgid setfsuid "
    "setgid setgroups setregid setresgid setresuid setreuid setuid landlock_add_rule "
    "landlock_create_ruleset landlock_restrict_self seccomp "
    /* signals and time */
    "alarm clock_getres clock_gettime clock_nanosleep getitimer gettimeofday kill nanosleep "
    "pidfd_send_signal rt_sigaction rt_sigpending rt_sigprocmask rt_sigqueueinfo rt_sigreturn "
    "rt_sigsuspend rt_sigtimedwait rt_tgsigqueueinfo setitimer sigaltstack signalfd signalfd4 "
    "tgkill time timer_create timer_delete timer_getoverrun timer_gettime timer_settime "
    "timerfd_create timerfd_gettime timerfd_settime times tkill "
    /* sockets and IPC */
    "accept accept4 bind connect getpeername getsockname getsockopt listen recvfrom recvmmsg "
    "recvmsg sendmmsg sendmsg sendto setsockopt shutdown socket socketpair mq_getsetattr "
    "mq_notify mq_open mq_timedreceive mq_timedsend mq_unlink msgctl msgget msgrcv msgsnd semctl "
    "semget semop semtimedop shmat shmctl shmdt shmget "
    /* the machine */
    "getrandom sysinfo uname";

/* These fail with EPERM, so that an error message tells the truth. */
static const char refused[] =
    "acct add_key adjtimex bpf clock_adjtime clock_settime delete_module fanotify_init "
    "finit_module fsconfig fsmount fsopen fspick init_module io_uring_enter io_uring_register "
    "io_uring_setup ioperm iopl kcmp kexec_file_load kexec_load keyctl mount mount_setattr "
    "move_mount open_by_handle_at open_tree perf_event_open pidfd_getfd pivot_root quotactl "
    "reboot request_key setdomainname sethostname setns settimeofday swapoff swapon syslog "
    "umount2 userfaultfd";

#define REFUSE(number) (SECCOMP_RET_ERRNO | (number))
#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define LOAD_HIGH_HALF(member)                                                                     \
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member) + 4)
#define IF_EQUAL(value, then_skip, else_skip)                                                      \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, then_skip, else_skip)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)

/* Rules of the form "all but these values", which libseccomp cannot express, run ahead of its own.
 * They only ever refuse. Like the kernel, they look at an argument's low 32 bits. */
static const struct sock_filter prelude[] = {
    /* No typing into a terminal on another process's behalf. */
    LOAD(nr),
    IF_EQUAL(SYS_ioctl, 0, 4),
    LOAD(args[1]),
    IF_EQUAL(TIOCSTI, 1, 0),
    IF_EQUAL(TIOCLINUX, 0, 1),
    RETURN(REFUSE(EPERM)),

    /* A volume is btrfs, whose own calls would let anyone make a subvolume, outside the quota. The
     * two that clone a file's contents share their type. */
    LOAD(nr),
    IF_EQUAL(SYS_ioctl, 0, 6),
    LOAD(args[1]),
    IF_EQUAL(FICLONE, 4, 0),
    IF_EQUAL(FICLONERANGE, 3, 0),
    BPF_STMT(BPF_ALU | BPF_AND | BPF_K, _IOC_TYPEMASK << _IOC_TYPESHIFT),
    IF_EQUAL(BTRFS_IOCTL_MAGIC << _IOC_TYPESHIFT, 0, 1),
    RETURN(REFUSE(ENOTTY)),

    /* The limit on core dumps stays at 1 (see init.c). Changing it seems to work, as sudo
     * expects. */
    LOAD(nr),
    IF_EQUAL(SYS_setrlimit, 0, 3),
    LOAD(args[0]),
    IF_EQUAL(RLIMIT_CORE, 0, 1),
    RETURN(REFUSE(0)),

    /* The same for prlimit with a new limit, which also may not be aimed at the guest. */
    LOAD(nr),
    IF_EQUAL(SYS_prlimit64, 0, 10),
    LOAD(args[2]),
    IF_EQUAL(0, 0, 2),
    LOAD_HIGH_HALF(args[2]),
    IF_EQUAL(0, 6, 0),
    LOAD(args[1]),
    IF_EQUAL(RLIMIT_CORE, 0, 1),
    RETURN(REFUSE(0)),
    LOAD(args[0]),
    IF_EQUAL(1, 0, 1),
    RETURN(REFUSE(EPERM)),

    /* Only the families that a network namespace confines: vsock, for one, reaches the host. Of
     * netlink, only what `ip` and `ss` use. */
    LOAD(nr),
    IF_EQUAL(SYS_socketpair, 1, 0),
    IF_EQUAL(SYS_socket, 0, 10),
    LOAD(args[0]),
    IF_EQUAL(AF_UNIX, 8, 0),
    IF_EQUAL(AF_INET, 7, 0),
    IF_EQUAL(AF_INET6, 6, 0),
    IF_EQUAL(AF_NETLINK, 1, 0),
    RETURN(REFUSE(EAFNOSUPPORT)),
    LOAD(args[2]),
    IF_EQUAL(NETLINK_ROUTE, 2, 0),
    IF_EQUAL(NETLINK_SOCK_DIAG, 1, 0),
    RETURN(REFUSE(EPROTONOSUPPORT)),
};

/* Simple quotas charge shared data to the volume that first held it, even once that is deleted, so
 * clones would fill another without limit. One volume is enough for this to apply, since a socket
 * in it can bring a descriptor of another. Programs take these errors as a cue to copy.
 *
 * A lease on a volume's file would stall a backup's cp for 45 s, with every removal held. */
static struct sock_filter for_volumes[] = {
    LOAD(nr),
    IF_EQUAL(SYS_fcntl, 0, 3),
    LOAD(args[1]),
    IF_EQUAL(F_SETLEASE, 0, 1),
    RETURN(REFUSE(EINVAL)),

    LOAD(nr),
    IF_EQUAL(SYS_copy_file_range, 0, 1),
    RETURN(REFUSE(ENOSYS)),
    IF_EQUAL(SYS_ioctl, 0, 4),
    LOAD(args[1]),
    IF_EQUAL(FICLONE, 1, 0),
    IF_EQUAL(FICLONERANGE, 0, 1),
    RETURN(REFUSE(EOPNOTSUPP)),
    RETURN(SECCOMP_RET_ALLOW),
};

int filter_guard_volumes(struct error *err)
{
    const struct sock_fprog program = {COUNT(for_volumes), for_volumes};
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) < 0
               ? error_system(err, "loading the seccomp filter for volumes")
               : 0;
}

DEFINE_RELEASE(release_filter, scmp_filter_ctx, seccomp_release)

static int add_names(scmp_filter_ctx filter, uint32_t action, const char *names)
{
    auto_free char *copy = strdup(names);
    int result = copy ? 0 : -ENOMEM;
    for (char *rest = copy, *name; result == 0 && (name = strsep(&rest, " "));) {
        int number = seccomp_syscall_resolve_name(name);
        if (number >= 0)
            result = seccomp_rule_add(filter, action, number, 0);
    }
    return result;
}

/* Allows a call if its first argument has none of `flags`, and refuses it otherwise. */
static int add_without_flags(scmp_filter_ctx filter, int number, uint64_t flags)
{
    int result =
        seccomp_rule_add(filter, SCMP_ACT_ALLOW, number, 1, SCMP_A0(SCMP_CMP_MASKED_EQ, flags, 0));
    for (uint64_t flag = 1; flag <= flags && result == 0; flag <<= 1)
        if (flags & flag)
            result = seccomp_rule_add(filter, REFUSE(EPERM), number, 1,
                                      SCMP_A0(SCMP_CMP_MASKED_EQ, flag, flag));
    return result;
}

static int add_rules(scmp_filter_ctx filter, bool is_unified)
{
    /* A cgroup namespace only narrows the view, and only the guest has the power to make one. */
    const uint64_t namespaces =
        CLONE_NEWUSER | CLONE_NEWNS | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS;
    static const uint64_t personalities[] = {PER_LINUX, ADDR_NO_RANDOMIZE, 0xffffffff};

    int result;
    if ((result = add_names(filter, SCMP_ACT_ALLOW, allowed)) < 0 ||
        (result = add_names(filter, REFUSE(EPERM), refused)) < 0 ||
        (result = add_without_flags(filter, SYS_clone, namespaces)) < 0 ||
        (result = add_without_flags(filter, SYS_unshare, namespaces | CLONE_NEWTIME)) < 0)
        return result;
    for (size_t i = 0; i < COUNT(personalities) && result == 0; i++)
        result = seccomp_rule_add(filter, SCMP_ACT_ALLOW, SYS_personality, 1,
                                  SCMP_A0(SCMP_CMP_EQ, personalities[i]));

    /* The guest needs this to start children in a v2 cgroup, and takes it away from each. */
    if (result == 0 && is_unified)
        result = add_names(filter, SCMP_ACT_ALLOW, "clone3");

    /* sync() would flush every disk of the host's. It succeeds and does nothing. */
    return result < 0 ? result : seccomp_rule_add(filter, REFUSE(0), SYS_sync, 0);
}

int filter_build(struct sock_fprog *program, bool is_unified, struct error *err)
{
    enum {
        AS_BINARY_TREE = 2
    };
    AUTO(release_filter) scmp_filter_ctx filter = seccomp_init(REFUSE(ENOSYS));
    auto_fd int file = memfd_create("filter", MFD_CLOEXEC);
    if (!filter || file < 0 || write(file, prelude, sizeof prelude) < 0)
        return error_system(err, "starting the seccomp filter");

    int result;
    if ((result = seccomp_attr_set(filter, SCMP_FLTATR_CTL_OPTIMIZE, AS_BINARY_TREE)) < 0 ||
        (result = seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS)) < 0 ||
        (result = add_rules(filter, is_unified)) < 0 ||
        (result = seccomp_export_bpf(filter, file)) < 0) {
        errno = -result;
        return error_system(err, "compiling the seccomp filter");
    }

    static struct sock_filter code[BPF_MAXINSNS];
    ssize_t len = pread(file, code, sizeof code, 0);
    if (len < 0)
        return error_system(err, "reading the seccomp filter");
    *program = (struct sock_fprog){(unsigned short)((size_t)len / sizeof code[0]), code};
    return 0;
}
