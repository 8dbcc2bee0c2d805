#include "warden/program.h"

#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/wait.h>

pid_t program_start(const char *const argv[], int input, int output, struct error *err)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    if (input >= 0)
        posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    if (output >= 0)
        posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);

    pid_t pid;
    setenv("PATH", PROGRAM_PATH, 1);
    int failure = posix_spawnp(&pid, argv[0], &actions, NULL, (char *const *)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    errno = failure;
    return failure ? error_path(err, "running %s", argv[0]) : pid;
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
    pid_t pid = fork();
    if (pid == 0) {
        /* If it outlived this worker, it would go on reading a sandbox that had been thawed. */
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        setenv("PATH", PROGRAM_PATH, 1);
        execvp(argv[0], (char *const *)argv);
        _exit(127);
    }
    return pid < 0 ? error_system(err, "running cp") : program_wait(pid, argv[0], err);
}
