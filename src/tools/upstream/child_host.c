/* A server that the operator trusts, on the host and as the gateway's user. */
#include "tools/upstream/child.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/pidfd.h>
#include <sys/wait.h>

#define USUAL_PATH "/usr/local/bin:/usr/bin:/bin"
#define EXIT_NOTICE_MS 1000

struct hosted {
    struct child child;
    pid_t pid; /* and its process group. It is reaped last, so that the number stays its own */
    int exit_fd;
    int pipes[3]; /* our ends of its standard streams */
    char bytes[64 * KIB];
};

static int read_end(const struct hosted *hosted, struct process_end *end, struct error *err)
{
    siginfo_t how = {0};
    if (io_wait(hosted->exit_fd, POLLIN, WAIT_MS(EXIT_NOTICE_MS), err) < 0 ||
        waitid(P_PID, (id_t)hosted->pid, &how, WEXITED | WNOWAIT) < 0)
        return error_set(err, ERROR_CLOSED, "it has closed its standard output");
    *end = how.si_code == CLD_EXITED ? (struct process_end){.exit_code = how.si_status}
                                     : (struct process_end){.signal_number = how.si_status};
    return 0;
}

static int read_output(struct child *child, struct process_output *output, struct process_end *end,
                       struct error *err)
{
    struct hosted *hosted = (struct hosted *)child;
    for (;;) {
        struct pollfd fds[] = {{hosted->exit_fd, .events = POLLIN},
                               {hosted->pipes[STDOUT_FILENO], .events = POLLIN},
                               {hosted->pipes[STDERR_FILENO], .events = POLLIN}};
        bool may_say_more = fds[STDOUT_FILENO].fd >= 0;
        if (poll(fds, COUNT(fds), may_say_more ? -1 : 0) < 0 && errno != EINTR)
            return error_system(err, "waiting");
        int which = fds[STDOUT_FILENO].revents ? STDOUT_FILENO : STDERR_FILENO;
        if (!fds[which].revents && (fds[0].revents || !may_say_more))
            return read_end(hosted, end, err);

        ssize_t len = read(hosted->pipes[which], hosted->bytes, sizeof hosted->bytes);
        if (len > 0) {
            *output =
                (struct process_output){which == STDOUT_FILENO ? STREAM_STDOUT : STREAM_STDERR,
                                        {hosted->bytes, (size_t)len}};
            return 1;
        }
        if (len == 0)
            fd_close(&hosted->pipes[which]);
    }
}

static int write_input(struct child *child, struct span rest, struct wait wait, struct error *err)
{
    int input = ((struct hosted *)child)->pipes[STDIN_FILENO];
    while (rest.len > 0) {
        if (io_wait(input, POLLOUT, wait, err) < 0)
            return -1;
        ssize_t len = write(input, rest.bytes, rest.len);
        if (len < 0 && errno != EAGAIN)
            return error_set(err, ERROR_CLOSED, "it has closed its standard input");
        rest = (struct span){rest.bytes + MAX(len, 0), rest.len - (size_t)MAX(len, 0)};
    }
    return 0;
}

static void close_input(struct child *child, struct wait wait)
{
    fd_close(&((struct hosted *)child)->pipes[STDIN_FILENO]);
}

static void kill_group(struct child *child)
{
    kill(-((struct hosted *)child)->pid, SIGKILL);
}

static void free_hosted(struct child *child)
{
    struct hosted *hosted = (struct hosted *)child;
    if (hosted->pid > 0) {
        kill_group(child);
        waitpid(hosted->pid, NULL, 0);
    }
    fd_close(&hosted->exit_fd);
    for (size_t i = 0; i < COUNT(hosted->pipes); i++)
        fd_close(&hosted->pipes[i]);
    free(hosted);
}

/* As exec takes them. They point into the array. */
static char **vector_of(const json_t *strings)
{
    char **vector = strings ? calloc(json_array_size(strings) + 1, sizeof *vector) : NULL;
    for (size_t i = 0; vector && i < json_array_size(strings); i++)
        vector[i] = (char *)json_string_value(json_array_get(strings, i));
    return vector;
}

static json_t *variables_of(const struct entry *entry)
{
    json_t *pairs = json_array(), *value;
    const char *name, *path = getenv("PATH");
    if (!json_object_get(entry->env, "PATH"))
        json_array_append_new(pairs, json_sprintf("PATH=%s", path ? path : USUAL_PATH));
    json_object_foreach (entry->env, name, value)
        json_array_append_new(pairs, json_sprintf("%s=%s", name, json_string_value(value)));
    return pairs;
}

/* It inherits no descriptor and no signal's treatment, nor the state directory to work in. */
static int spawn(const struct entry *entry, const int streams[3], pid_t *pid, struct error *err)
{
    json_auto_t *words = json_pack("[s]", entry->command), *variables = variables_of(entry);
    json_array_extend(words, entry->args);
    auto_free char **argv = vector_of(words), **envp = vector_of(variables);
    if (!argv || !argv[0] || !envp)
        return error_no_memory(err);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    int failure = posix_spawn_file_actions_addchdir_np(&actions, "/");
    if (!failure && entry->cwd && *entry->cwd)
        failure = posix_spawn_file_actions_addchdir_np(&actions, entry->cwd);
    for (int fd = STDIN_FILENO; !failure && fd <= STDERR_FILENO; fd++)
        failure = posix_spawn_file_actions_adddup2(&actions, streams[fd], fd);
    if (!failure)
        failure = posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);

    posix_spawnattr_t attributes;
    sigset_t all, none;
    sigfillset(&all);
    sigemptyset(&none);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
    if (!failure)
        failure = posix_spawnp(pid, argv[0], &actions, &attributes, argv, envp);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    errno = failure;
    return failure ? error_system(err, "starting %s on the host", entry->command) : 0;
}

static int start(struct hosted *hosted, const struct entry *entry, int theirs[3], struct error *err)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        int ends[2];
        if (pipe2(ends, O_CLOEXEC) < 0)
            return error_system(err, "making a pipe");
        hosted->pipes[fd] = ends[fd == STDIN_FILENO];
        theirs[fd] = ends[fd != STDIN_FILENO];
        fcntl(hosted->pipes[fd], F_SETFL, O_NONBLOCK);
    }
    if (spawn(entry, theirs, &hosted->pid, err) < 0)
        return -1;
    hosted->exit_fd = pidfd_open(hosted->pid, 0);
    return hosted->exit_fd < 0 ? error_system(err, "watching the process") : 0;
}

struct child *child_start_on_host(const struct entry *entry, struct error *err)
{
    struct hosted *hosted = malloc(sizeof *hosted);
    if (!hosted) {
        error_no_memory(err);
        return NULL;
    }
    *hosted = (struct hosted){{read_output, write_input, close_input, kill_group, free_hosted},
                              .exit_fd = -1,
                              .pipes = {-1, -1, -1}};
    int theirs[] = {-1, -1, -1}, result = start(hosted, entry, theirs, err);
    for (size_t i = 0; i < COUNT(theirs); i++)
        fd_close(&theirs[i]);
    if (result == 0)
        return &hosted->child;
    free_hosted(&hosted->child);
    return NULL;
}
