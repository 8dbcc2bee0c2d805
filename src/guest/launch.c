#include "guest/launch.h"

#include <signal.h>
#include <sys/ioctl.h>

#include "guest/path.h"
#include "guest/workload.h"

enum {
    CHILD_REPORT = STDERR_FILENO + 1,
    CHILD_FD_COUNT,
};

static int set_environment(const struct frame *request, const struct account *account,
                           struct error *err)
{
    bool failed = setenv("PATH", GUEST_DEFAULT_PATH, 1) || setenv("HOME", account->home, 1) ||
                  setenv("USER", account->name, 1) || setenv("LOGNAME", account->name, 1);
    frame_foreach (request, GUEST_BASE_ENV, variable)
        failed |= putenv((char *)variable.value) != 0;
    frame_foreach (request, GUEST_ENV, variable)
        failed |= putenv((char *)variable.value) != 0;
    return failed ? error_no_memory(err) : 0;
}

static int enter_directory(const struct frame *request, const struct account *account,
                           struct error *err)
{
    struct path path;
    const char *given = frame_str(request, GUEST_PATH);
    if (path_resolve(account, given, &path, err) < 0)
        return -1;
    auto_fd int dir = path_open(AT_FDCWD, path.text, O_PATH | O_DIRECTORY);
    if ((dir >= 0 && fchdir(dir) == 0) || !given || !*given) /* a user without a home stays in / */
        return 0;
    error_fill_errno(err, ERROR_INVALID, "cwd '%s' cannot be used", path.text);
    return -1;
}

static int take_streams(const int fds[CHILD_FD_COUNT], bool terminal, const struct account *account,
                        struct error *err)
{
    if (setsid() < 0 || (terminal && ioctl(fds[STDIN_FILENO], TIOCSCTTY, 0) < 0))
        return error_system(err, "starting a session");
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fds[fd] < 0) /* the guest's own is /dev/null */
            continue;
        /* The user must own it to open it again, as /dev/stdout for one. */
        if (dup2(fds[fd], fd) < 0 ||
            (!account_is_fixed() && fchown(fd, account->uid, (gid_t)-1) < 0))
            return error_system(err, "connecting the command's streams");
    }
    return 0;
}

/* Returns only if the command cannot start. As in a shell, a missing program counts as started. */
static int become_command(const struct frame *request, const int fds[CHILD_FD_COUNT], bool terminal,
                          struct error *err)
{
    struct account account;
    if (account_find(frame_str(request, GUEST_USER), &account, err) < 0 ||
        take_streams(fds, terminal, &account, err) < 0 || account_become(&account, err) < 0 ||
        enter_directory(request, &account, err) < 0 || set_environment(request, &account, err) < 0)
        return -1;

    size_t count = 0;
    auto_free const char **argv = calloc(request->len / FRAME_HEADER + 2, sizeof *argv);
    if (!argv)
        return error_no_memory(err);
    argv[count++] = frame_str(request, GUEST_PROGRAM);
    frame_foreach (request, GUEST_ARG, argument)
        argv[count++] = argument.value;

    signal(SIGPIPE, SIG_DFL);
    execvp(argv[0], (char *const *)argv);
    int cause = errno;
    if (cause == E2BIG)
        return error_set(err, ERROR_INVALID,
                         "the command is too long: Linux allows 128 KiB for one "
                         "argument or variable, so upload it as a file");
    dprintf(STDERR_FILENO, "%s: %s\n", argv[0],
            cause == ENOENT ? "command not found" : strerror(cause));
    _exit(cause == ENOENT ? 127 : 126);
}

int launch_resize(int terminal, const struct frame *request, struct error *err)
{
    const struct winsize size = {
        .ws_col = (unsigned short)frame_int(request, GUEST_COLS, 0),
        .ws_row = (unsigned short)frame_int(request, GUEST_ROWS, 0),
    };
    return ioctl(terminal, TIOCSWINSZ, &size) < 0 ? error_system(err, "sizing the terminal") : 0;
}

/* gVisor lacks the ioctl. */
static int open_peer(int master, int flags)
{
    char name[64];
    int fd = ioctl(master, TIOCGPTPEER, flags);
    if (fd < 0 && workload_is_plain() && ptsname_r(master, name, sizeof name) == 0)
        return open(name, flags);
    return fd;
}

static int open_terminal(const struct frame *request, struct launched *process,
                         int child[CHILD_FD_COUNT], struct error *err)
{
    /* The sandbox can change what is in /dev, but not what is mounted on /dev/pts. On a host, the
     * ptmx in there is closed to all but root. */
    const char *multiplexer = workload_is_plain() ? "/dev/ptmx" : "/dev/pts/ptmx";
    const int flags = O_RDWR | O_NOCTTY | O_CLOEXEC;
    int master = process->input = open(multiplexer, flags | O_NONBLOCK);
    if (master < 0 && errno == ENOSPC)
        return error_set(err, ERROR_LIMIT, "the sandbox has no terminal left: close one first");
    if (master < 0 || unlockpt(master) < 0 ||
        (process->outputs[0] = fcntl(master, F_DUPFD_CLOEXEC, 0)) < 0)
        return error_system(err, "opening a terminal");
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if ((child[fd] = open_peer(master, flags)) < 0)
            return error_system(err, "opening a terminal");
    return launch_resize(master, request, err);
}

static int open_pipe(int *ours, int *theirs, bool we_write, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_system(err, "making a pipe");
    *ours = ends[we_write];
    *theirs = ends[!we_write];
    return fcntl(*ours, F_SETFL, O_NONBLOCK) < 0 ? error_system(err, "making a pipe") : 0;
}

static int open_streams(const struct frame *request, struct launched *process,
                        int child[CHILD_FD_COUNT], struct error *err)
{
    if (open_pipe(&process->report, &child[CHILD_REPORT], false, err) < 0)
        return -1;
    if (process->terminal)
        return open_terminal(request, process, child, err);
    for (int i = 0; i < 2; i++)
        if (open_pipe(&process->outputs[i], &child[STDOUT_FILENO + i], false, err) < 0)
            return -1;
    if (!frame_int(request, GUEST_STDIN, false))
        return 0;
    return open_pipe(&process->input, &child[STDIN_FILENO], true, err);
}

int launch(const struct frame *request, struct launched *process, struct error *err)
{
    int child[CHILD_FD_COUNT] = {-1, -1, -1, -1};
    *process = (struct launched){
        .pid = -1,
        .input = -1,
        .outputs = {-1, -1},
        .report = -1,
        .terminal = frame_int(request, GUEST_COLS, -1) >= 0,
    };
    if (!frame_str(request, GUEST_PROGRAM))
        return error_set(err, ERROR_INVALID, "no program was named");

    if (open_streams(request, process, child, err) == 0)
        process->pid = workload_fork(WORKLOAD_COMMAND, child, COUNT(child), err);
    if (process->pid == 0) {
        become_command(request, child, process->terminal, err);
        _exit(file_write_all(child[CHILD_REPORT], err, sizeof *err) < 0 ? 126 : 1);
    }

    for (size_t i = 0; i < COUNT(child); i++)
        fd_close(&child[i]);
    if (process->pid > 0)
        return 0;
    fd_close(&process->input);
    fd_close(&process->outputs[0]);
    fd_close(&process->outputs[1]);
    fd_close(&process->report);
    return -1;
}
