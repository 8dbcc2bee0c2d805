#include "cli/summon.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/notice.h"
#include "base/text.h"
#include "client/client.h"

#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#define PATIENCE_MS 120000 /* for another's server, which may be making its pool or adopting */
#define RETRY_MS 50

/* Returns 1 if it answers, and 0 if it may yet. */
static int greet(const char *state, struct error *err)
{
    struct credentials credentials;
    if (credentials_read(state, true, &credentials, err) < 0)
        return err->kind == ERROR_NOT_FOUND ? 0 : -1;
    auto_client struct client *client = client_open(&credentials, err);
    return client
               ? client_begin(client, &(struct client_request){"GET", "/health", .keyless = true},
                              err) > 0
               : -1;
}

static pid_t spawn(const char *program, const char *state, int report)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, report, STDOUT_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

    pid_t pid;
    const char *const argv[] = {"hutch", "serve", "--on-demand", "--state", state, NULL};
    errno = posix_spawn(&pid, program, &actions, &attributes, (char *const *)argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return errno ? -1 : pid;
}

static int start(const char *program, const char *state, struct error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_system(err, "making a pipe");
    auto_file_source struct file_source report = file_source_new(ends[0]);
    pid_t child = spawn(program, state, ends[1]);
    fd_close(&ends[1]);
    if (child < 0)
        return error_system(err, "running %s", program);

    auto_buf struct buf complaint = BUF(KIB);
    (void)TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    if (source_fill(&report.source, &complaint, SIZE_MAX, "its report", err) < 0)
        return -1;
    if (complaint.len > 0 || !credentials_have_server(state))
        return error_set(err, ERROR_UNAVAILABLE, "%s",
                         complaint.len > 0 ? complaint.data : "it died");
    notice("started a server, which leaves once it is idle; its log is %s/server.log", state);
    return 0;
}

/* Of several commands that start one at once, all but one fail, and wait for the winner's. */
int summon_server(const char *state, struct error *err)
{
    static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
    if (credentials_any_in_environment())
        return 0;

    HOLD(&one_at_a_time);
    static char *program; /* kept, since after an upgrade the link leads to a deleted file */
    if (!program && !(program = realpath("/proc/self/exe", NULL)))
        return error_system(err, "finding this program");
    for (int64_t deadline = clock_steady_ms() + PATIENCE_MS; clock_steady_ms() < deadline;
         clock_sleep_ms(RETRY_MS)) {
        if (!credentials_have_server(state) && start(program, state, err) < 0 &&
            !strstr(err->message, "another hutch server"))
            return error_wrap(err, "no server is running, and one could not be started");
        int answered = credentials_have_server(state) ? greet(state, err) : 0;
        if (answered != 0)
            return MIN(answered, 0);
    }
    return error_set(err, ERROR_TIMEOUT, "a server has the state directory %s, but does not answer",
                     state);
}
