#include "server/on_demand.h"

#include "api/api.h"
#include "base/clock.h"
#include "base/file.h"
#include "template/builtin.h"

#include <stdatomic.h>

#define LOG "server.log"
#define EARLIER_LOG "server.log.1"
#define MARKER "started-with-config"
#define LOOK_EVERY_MS 250

static bool is_on_demand;
static atomic_int command = -1;

/* Before the state directory's lock is taken, which a service that is restarting will want. */
static int check_marker(const char *state, struct error *err)
{
    auto_fd int dir = open(state, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (dir < 0 || faccessat(dir, MARKER, F_OK, 0) < 0)
        return 0;
    return error_set(err, ERROR_UNAVAILABLE,
                     "the last one here was a service or had --config, so start it that way again, "
                     "with systemctl or `hutch serve`; or, to let "
                     "commands start one, remove %s/" MARKER,
                     state);
}

int on_demand_detach(const char *state, struct error *err)
{
    is_on_demand = true;
    int report = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    command = report;
    pid_t child = report < 0 ? -1 : fork();
    if (child > 0)
        _exit(0);
    auto_fd int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
    if (child < 0 || setsid() < 0 || nothing < 0)
        return error_system(err, "going into the background");
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(nothing, fd);
    return check_marker(state, err);
}

int on_demand_claim(int state, bool is_managed, struct error *err)
{
    if (!is_on_demand && is_managed)
        return file_replace(state, MARKER, "", 0, err);
    if (!is_on_demand)
        return unlinkat(state, MARKER, 0) == 0 || errno == ENOENT
                   ? 0
                   : error_system(err, "removing " MARKER);

    (void)renameat(state, LOG, state, EARLIER_LOG);
    auto_fd int log = file_open_beneath(state, LOG, O_WRONLY | O_CREAT | O_EXCL | O_APPEND, 0600);
    return log < 0 || dup2(log, STDERR_FILENO) < 0 ? error_system(err, "opening " LOG) : 0;
}

void on_demand_report(const struct error *failure)
{
    auto_fd int report = atomic_exchange(&command, -1);
    if (report >= 0 && failure)
        (void)file_write_all(report, failure->message, strlen(failure->message));
}

static bool has_processes(const struct sandbox_info *info, struct sandbox_status status,
                          const void *unused)
{
    return status.state != SANDBOX_STOPPED;
}

static bool is_empty(void)
{
    struct error err;
    auto_sandbox_list struct sandbox_list found = {0};
    const struct sandbox_search search = {ANY_TENANT, .limit = 1, .wants = has_processes,
                                          .unseen_too = true};
    return sandbox_search(&search, &found, &err) == 0 && found.count == 0 &&
           !builtin_is_building(builtin_named(INTERPRETER_TEMPLATE));
}

void on_demand_await_idleness(int64_t idle_s)
{
    for (int64_t busy_ms = clock_steady_ms();; clock_sleep_ms(LOOK_EVERY_MS)) {
        int64_t since_ms = clock_steady_ms() - idle_s * 1000;
        if (!is_empty())
            busy_ms = clock_steady_ms();
        else if (busy_ms <= since_ms && api_close_if_quiet(since_ms))
            return;
    }
}
