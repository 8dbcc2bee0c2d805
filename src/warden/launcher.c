#include "warden/launcher.h"

#include <grp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include "base/file.h"
#include "warden/warden.h"

#define STEP_TIMEOUT_MS 60000

static int requests = -1;
static pid_t pid;

static int become_user(const struct passwd *account, struct error *err)
{
    if (initgroups(account->pw_name, account->pw_gid) < 0 ||
        setresgid(account->pw_gid, account->pw_gid, account->pw_gid) < 0 ||
        setresuid(account->pw_uid, account->pw_uid, account->pw_uid) < 0)
        return error_system(err, "becoming the user %s", account->pw_name);
    return 0;
}

/* One that is left from before a pause is used again, unless somebody else has taken its name. */
static int make_scratch(const char *path, struct error *err)
{
    struct stat status;
    if ((mkdir(path, 0700) < 0 && errno != EEXIST) || lstat(path, &status) < 0)
        return error_system(err, "making %s", path);
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid())
        return error_set(err, ERROR_INVALID, "%s is another user's: remove it", path);
    return 0;
}

/* Returns only if it fails. It is the user by now, so the kernel judges what it may enter. */
static int become_guest(const struct passwd *account, struct channel *worker, struct error *err)
{
    struct frame plan;
    frame_put_int(frame_begin(&worker->out, WARDEN_SANDBOX), WARDEN_PID, getpid());
    if (channel_flush(worker, WAIT_FOREVER, err) < 0)
        return -1;
    auto_fd int program = io_receive_fd(worker->fd), listener = io_receive_fd(worker->fd);
    if (channel_receive(worker, &plan, WAIT_FOREVER, err) < 0)
        return -1;

    const char *folder = frame_str(&plan, WARDEN_FOLDER);
    if (chdir(folder) < 0 || access(".", W_OK) < 0) {
        error_fill_errno(err, ERROR_INVALID, "the user %s cannot work in the folder %s",
                         account->pw_name, folder);
        return -1;
    }
    if (make_scratch(frame_str(&plan, WARDEN_PATH), err) < 0)
        return -1;

    char home[PATH_MAX + 8];
    text_format(home, sizeof home, "HOME=%s", account->pw_dir);
    const char *listening = SHORT_PATH("--listen=%d", listener);
    const char *ready = SHORT_PATH("--ready=%d", worker->fd);
    const char *const argv[] = {"hutch-guest", "--plain", "--on-host", listening, ready, NULL};
    if (setsid() >= 0 && fcntl(listener, F_SETFD, 0) == 0 && fcntl(worker->fd, F_SETFD, 0) == 0)
        execveat(program, "", (char *const *)argv, (char *const[]){home, NULL}, AT_EMPTY_PATH);
    return error_system(err, "starting the guest");
}

/* It keeps nothing of the server's: not its log, nor the lock that the next server waits for. Its
 * socket closes when the warden and all of its workers have gone. */
static _Noreturn void serve(int socket, const struct passwd *account, bool changes_user)
{
    int nothing = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (dup2(nothing, fd) < 0)
            _exit(1);
    io_close_others(&socket, 1);
    prctl(PR_SET_NAME, "hutch-launcher");
    signal(SIGCHLD, SIG_IGN);

    for (;;) {
        struct error err;
        auto_channel struct channel worker = CHANNEL(io_receive_fd(socket));
        if (worker.fd < 0)
            _exit(0);
        if (fork() != 0)
            continue;
        close(socket);
        if (!changes_user || become_user(account, &err) == 0)
            (void)become_guest(account, &worker, &err);
        channel_finish(&worker, &err, WAIT_MS(STEP_TIMEOUT_MS));
        _exit(1);
    }
}

int launcher_start(const struct passwd *account, bool changes_user, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return error_system(err, "making a socket pair");
    auto_fd int theirs = ends[1];
    requests = ends[0];
    if ((pid = fork()) == 0)
        serve(theirs, account, changes_user);
    return pid < 0 ? error_system(err, "starting the launcher") : 0;
}

pid_t launcher_pid(void)
{
    return pid;
}

static int await(struct channel *child, struct frame *frame, struct error *err)
{
    if (channel_reply(child, frame, WAIT_MS(STEP_TIMEOUT_MS), err) == 0)
        return 0;
    if (err->kind == ERROR_CLOSED)
        return error_set(err, ERROR_INTERNAL, "the sandbox's guest died as it started");
    return -1;
}

pid_t launcher_fork(struct channel *child, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_system(err, "making a socket pair");
    child->fd = ends[0];
    int sent = io_send_fd(requests, ends[1], 0);
    close(ends[1]);
    if (sent < 0)
        return error_set(err, ERROR_UNAVAILABLE,
                         "the process that starts local sandboxes has died: restart the server");

    struct frame forked;
    return await(child, &forked, err) < 0 ? -1 : (pid_t)frame_int(&forked, WARDEN_PID, 0);
}

int launcher_release(struct channel *child, const struct launch_plan *plan, struct error *err)
{
    if (io_send_fd(child->fd, plan->program, 0) < 0 || io_send_fd(child->fd, plan->listener, 0) < 0)
        return error_system(err, "starting the guest");

    struct frame ready;
    struct frame_writer frame = frame_begin(&child->out, WARDEN_LOCAL);
    frame_put_str(frame, WARDEN_FOLDER, plan->folder);
    frame_put_str(frame, WARDEN_PATH, plan->scratch);
    return channel_flush(child, WAIT_MS(STEP_TIMEOUT_MS), err) < 0 ? -1 : await(child, &ready, err);
}
