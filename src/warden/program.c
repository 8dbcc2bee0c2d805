#include "warden/program.h"

#include <signal.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/file.h"

static pid_t spawn(const char *const argv[], int input, int output, int errors, struct error *err)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (input >= 0)
        posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    if (output >= 0)
        posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (errors >= 0)
        posix_spawn_file_actions_adddup2(&actions, errors, STDERR_FILENO);

    pid_t pid;
    setenv("PATH", PROGRAM_PATH, 1);
    int failure = posix_spawnp(&pid, argv[0], &actions, NULL, (char *const *)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    errno = failure;
    return failure ? error_path(err, "running %s", argv[0]) : pid;
}

pid_t program_start(const char *const argv[], int input, int output, struct error *err)
{
    return spawn(argv, input, output, -1, err);
}

int program_wait(pid_t pid, const char *name, struct error *err)
{
    int status;
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return error_system(err, "waiting for %s", name);
    if (WIFSIGNALED(status))
        return error_set(err, ERROR_INTERNAL, "%s was killed by signal %d", name, WTERMSIG(status));
    if (WEXITSTATUS(status) != 0)
        return error_set(err, ERROR_INTERNAL, "%s failed with status %d", name,
                         WEXITSTATUS(status));
    return 0;
}

/* A failure is told by the first line of its output, which thus stays out of the server's log. */
static int wait_and_quote(pid_t pid, const char *name, int output, struct error *err)
{
    char said[256] = "";
    if (program_wait(pid, name, err) == 0)
        return 0;
    if (pread(output, said, sizeof said - 1, 0) > 0)
        error_fill(err, ERROR_INTERNAL, "%s said \"%.*s\"", name, (int)strcspn(said, "\n"), said);
    return -1;
}

int program_run(const char *const argv[], struct error *err)
{
    auto_fd int output = memfd_create("output", MFD_CLOEXEC);
    if (output < 0)
        return error_system(err, "running %s", argv[0]);
    pid_t pid = spawn(argv, -1, output, output, err);
    return pid < 0 ? -1 : wait_and_quote(pid, argv[0], output, err);
}

int program_attempt(int (*attempt)(const void *context, struct error *err), const void *context,
                    int namespaces, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_system(err, "making a pipe");
    auto_fd int report = ends[0];
    pid_t pid = (pid_t)syscall(SYS_clone, namespaces | SIGCHLD, NULL, NULL, NULL, NULL);
    if (pid == 0)
        _exit(attempt(context, err) < 0 && file_write_all(ends[1], err, sizeof *err) < 0);
    fd_close(&ends[1]);
    if (pid < 0)
        return error_system(err, namespaces ? "making namespaces" : "starting a process");
    if (program_wait(pid, "a trial", err) < 0)
        return -1;
    return read(report, err, sizeof *err) > 0 ? -1 : 0;
}

int program_copy_tree(const char *from, const char *to, struct error *err)
{
    const char *const argv[] = {"cp",
                                "--archive",
                                "--preserve=xattr",
                                "--reflink=auto",
                                "--one-file-system",
                                "--no-target-directory",
                                from,
                                to,
                                NULL};
    auto_fd int output = memfd_create("output", MFD_CLOEXEC);
    pid_t pid = output < 0 ? -1 : fork();
    if (pid == 0) {
        /* If it outlived this worker, it would go on reading a sandbox that had been thawed. */
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setenv("PATH", PROGRAM_PATH, 1);
        dup2(output, STDERR_FILENO);
        execvp(argv[0], (char *const *)argv);
        _exit(127);
    }
    return pid < 0 ? error_system(err, "running cp") : wait_and_quote(pid, argv[0], output, err);
}
