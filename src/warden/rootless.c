#include "warden/rootless.h"

#include <linux/nsfs.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/file.h"
#include "warden/program.h"
#include "warden/record.h"
#include "warden/subids.h"

#define DYING_MS 5000

/* Returns 1 if it has joined, and 0 if the sandbox is not running. */
static int join_through(const struct warden *warden, const char *id, struct error *err)
{
    auto_record struct record record;
    auto_fd int guest = record_open(warden, id, O_NONBLOCK, &record, err) < 0
                            ? -1
                            : record_open_guest(&record, err);
    if (guest < 0)
        return err->kind == ERROR_NOT_FOUND ? 0 : -1;

    /* The pidfd shows that the pid was still the guest's when it was opened. */
    auto_fd int pids = open(SHORT_PATH("/proc/%d/ns/pid", record.pid), O_RDONLY | O_CLOEXEC);
    auto_fd int users = pids < 0 || io_ready(guest, POLLIN) ? -1 : ioctl(pids, NS_GET_USERNS);
    if (users >= 0 && setns(users, CLONE_NEWUSER) == 0)
        return 1;

    /* One that an earlier warden left half made is closed to us, and on its way out. */
    struct error still_running;
    (void)error_system(err, "entering the user namespace of sandbox %s", id);
    return io_wait(guest, POLLIN, WAIT_MS(DYING_MS), &still_running);
}

/* Only from that namespace can they be managed, and its owner may always enter it. */
static int join_sandboxes(const struct warden *warden, struct error *err)
{
    int joined = 0;
    auto_dir DIR *records = opendir("records");
    for (const char *id; records && joined == 0 && (id = file_next_name(records));)
        joined = warden_name_valid(id) ? join_through(warden, id, err) : 0;
    return joined;
}

/* AppArmor lets the first succeed, and withholds the powers that the second needs. */
int rootless_unshare(struct error *err)
{
    if (unshare(CLONE_NEWUSER) < 0)
        return error_system(err, "making a user namespace");
    return unshare(CLONE_NEWNS) < 0 ? error_system(err, "using a new user namespace") : 0;
}

static bool sysctl_is(const char *name, int64_t value)
{
    const char *path = SHORT_PATH("/proc/sys/%s", name);
    return access(path, R_OK) == 0 && file_read_number(AT_FDCWD, path) == value;
}

const char *rootless_remedy(void)
{
    if (sysctl_is("user/max_user_namespaces", 0))
        return "run `sudo sysctl user.max_user_namespaces=16384`";
    if (geteuid() != 0 && sysctl_is("kernel/unprivileged_userns_clone", 0))
        return "run `sudo sysctl kernel.unprivileged_userns_clone=1`";
    if (geteuid() != 0 && sysctl_is("kernel/apparmor_restrict_unprivileged_userns", 1))
        return "AppArmor restricts user namespaces here: install hutch's package, or load the "
               "profile for hutch-warden as docs/install.md shows";
    return "run hutch on the host itself, or in a container that allows user namespaces and mounts";
}

static int make_link(int ends[2], struct error *err)
{
    return socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0
               ? error_system(err, "making a socket pair")
               : 0;
}

/* newuidmap is setuid, which counts only outside the namespace: so a child stays there. */
int rootless_make_namespace(struct error *err)
{
    int ends[2];
    struct subids ids;
    if (subids_find(&ids, err) < 0 || make_link(ends, err) < 0)
        return -1;
    pid_t self = getpid(), mapper = fork();
    close(ends[mapper != 0]);
    auto_fd int link = ends[mapper == 0];
    if (mapper == 0) {
        if (read(link, &(char){0}, 1) == 1 && subids_grant(&ids, self, err) < 0)
            (void)file_write_all(link, err, sizeof *err);
        _exit(0);
    }
    if (mapper < 0)
        return error_system(err, "starting newuidmap");

    int result = rootless_unshare(err);
    if (result == 0 && (write(link, "", 1) < 0 || read(link, err, sizeof *err) > 0))
        result = -1;
    fd_close(&link);
    waitpid(mapper, NULL, 0);
    return result == 0 && geteuid() != 0 ? error_set(err, ERROR_INTERNAL, "no ids were mapped")
                                         : result;
}

static int with_remedy(const char *remedy, struct error *err)
{
    const struct error cause = *err;
    return error_set(err, ERROR_UNSUPPORTED, "hutch cannot run without root: %s. To mend that, %s",
                     cause.message, remedy);
}

static int try_unshare(const void *unused, struct error *err)
{
    return rootless_unshare(err);
}

int rootless_visit(const struct warden *warden, struct error *err)
{
    int joined = join_sandboxes(warden, err);
    if (joined != 0)
        return joined;

    if (program_attempt(try_unshare, NULL, 0, err) < 0)
        return with_remedy(rootless_remedy(), err);
    const char *remedy = subids_remedy(); /* while we still have a name */
    return rootless_make_namespace(err) < 0 ? with_remedy(remedy, err) : 0;
}

int rootless_enter(const struct warden *warden, struct error *err)
{
    int joined = rootless_visit(warden, err);
    return joined != 0 ? MIN(joined, 0) : file_remove_tree(AT_FDCWD, ROOTLESS_OWNERS, err);
}

static int write_map(pid_t holder, const char *file, id_t stand_in, struct error *err)
{
    const char *path = SHORT_PATH("/proc/%d/%s", holder, file);
    const id_t next = stand_in + 1;
    if (!stand_in)
        return file_set(AT_FDCWD, path, err, "0 %d %d", ROOTLESS_FIRST_ID, RANGE_SIZE);
    return file_set(AT_FDCWD, path, err, "0 %d %u\n%u 0 1\n%s", ROOTLESS_FIRST_ID, stand_in,
                    stand_in,
                    next < RANGE_SIZE
                        ? SHORT_PATH("%u %u %u", next, ROOTLESS_FIRST_ID + next, RANGE_SIZE - next)
                        : "");
}

/* A namespace keeps its maker's limit on processes, and applies it to all of its users together. */
static _Noreturn void hold_namespace(uid_t owner, int64_t processes, int link)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NPROC, &limit);
    limit.rlim_cur = processes ? MIN((rlim_t)processes, limit.rlim_max) : limit.rlim_max;
    int failure = setrlimit(RLIMIT_NPROC, &limit) < 0 || seteuid(owner) < 0 ||
                          unshare(CLONE_NEWUSER) < 0 || prctl(PR_SET_DUMPABLE, 1) < 0
                      ? errno
                      : 0;
    _exit(write(link, &failure, sizeof failure) < 0 || read(link, &(char){0}, 1) < 0);
}

/* Unlike range_map's, this holder must be alive: a zombie's maps belong to the host's root. */
int rootless_map(uid_t owner, struct stand_in stand_in, int64_t processes, struct error *err)
{
    int ends[2], failure = ECHILD, namespace = -1;
    if (make_link(ends, err) < 0)
        return -1;
    pid_t holder = fork();
    close(ends[holder != 0]);
    auto_fd int link = ends[holder == 0];
    if (holder == 0)
        hold_namespace(owner, processes, link);
    if (holder < 0)
        return error_system(err, "making a user namespace");

    if (read(link, &failure, sizeof failure) < 0 || (errno = failure))
        (void)error_system(err, "making a user namespace");
    else if (write_map(holder, "uid_map", stand_in.user, err) == 0 &&
             write_map(holder, "gid_map", stand_in.group, err) == 0 &&
             (namespace = open(SHORT_PATH("/proc/%d/ns/user", holder), O_RDONLY | O_CLOEXEC)) < 0)
        (void)error_system(err, "opening the user namespace");
    fd_close(&link);
    waitpid(holder, NULL, 0);
    return namespace;
}
