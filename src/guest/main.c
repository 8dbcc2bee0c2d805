/* hutch-guest: pid 1 of a sandbox. The warden starts it, and names each descriptor that it passes
 * in an option of the form --name=number.
 *
 * With --plain it needs no cgroup and no capability, and need not be pid 1: whatever started it has
 * done all the isolating that there is to be. SIGTERM then ends it and all its descendants.
 * With --on-host too, relative paths start from the directory that it was started in, and it
 * connects only to ports of its own descendants.
 *
 * Where no listener can be passed to it, it makes its own: in a container with --porch, and in
 * another service's sandbox with --door. */
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "base/text.h"
#include "guest/account.h"
#include "guest/door.h"
#include "guest/listeners.h"
#include "guest/path.h"
#include "guest/porch.h"
#include "guest/serve.h"
#include "guest/workload.h"
#include "wire/channel.h"

#define OPEN_FILES 65536

/* The value of the nth option with this prefix, or -1. */
static int option(char **argv, const char *prefix, size_t nth)
{
    int64_t value;
    for (const char *text; *argv; argv++)
        if ((text = text_after(*argv, prefix)) && nth-- == 0 &&
            text_to_int(text, 0, INT32_MAX, &value))
            return (int)value;
    return -1;
}

static bool has_flag(char **argv, const char *flag)
{
    while (*argv && !text_equal(*argv, flag))
        argv++;
    return *argv != NULL;
}

/* It or the server may have been started by nohup, and commands would inherit what that ignores. */
static void reset_signals(void)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, SIG_DFL);
}

static void prepare_plain(int listener)
{
    (void)fcntl(listener, F_SETFL, O_NONBLOCK);
    account_settle();
}

static int prepare_for_host(struct error *err)
{
    listeners_restrict();
    return path_start_here(err);
}

/* Pid 1 gets no signal from inside its namespace unless it has a handler, and this one has none. */
static int prepare_process(bool is_plain, struct error *err)
{
    /* From here on, nothing in the sandbox can read this process's memory or descriptors. */
    struct rlimit files;
    if (prctl(PR_SET_DUMPABLE, 0) < 0 || prctl(PR_SET_NAME, "hutch-guest") < 0 ||
        getrlimit(RLIMIT_NOFILE, &files) < 0)
        return error_system(err, "preparing the guest");
    files.rlim_cur = files.rlim_max = MIN(files.rlim_max, OPEN_FILES);
    (void)setrlimit(RLIMIT_NOFILE, &files);
    umask(022);
    reset_signals();
    signal(SIGPIPE, SIG_IGN);

    sigset_t exits;
    sigemptyset(&exits);
    sigaddset(&exits, SIGCHLD);
    if (is_plain)
        sigaddset(&exits, SIGTERM);
    sigprocmask(SIG_BLOCK, &exits, NULL);
    int fd = signalfd(-1, &exits, SFD_NONBLOCK | SFD_CLOEXEC);
    return fd < 0 ? error_system(err, "preparing the guest") : fd;
}

int main(int argc, char **argv)
{
    struct channel warden = CHANNEL(option(argv, "--ready=", 0));
    int listener = has_flag(argv, "--door")    ? door_open()
                   : has_flag(argv, "--porch") ? porch_open(&warden)
                                               : option(argv, "--listen=", 0);
    bool is_plain = has_flag(argv, "--plain");
    if ((warden.fd < 0 && !is_plain) || listener < 0) {
        fputs("hutch-guest is started by `hutch serve`, not by hand\n", stderr);
        return 2;
    }

    struct workload workload = {
        .cgroup = option(argv, "--cgroup=", 0),
        .memory_events = option(argv, "--memory-events=", 0),
        .process_count = option(argv, "--process-count=", 0),
        .process_limit = option(argv, "--process-limit=", 0),
        .plain_modes = option(argv, "--plain-modes=", 0) > 0,
        .is_plain = is_plain,
    };
    for (size_t i = 0; i < COUNT(workload.join); i++)
        workload.join[i] = option(argv, "--join=", i);

    struct error err;
    if (is_plain)
        prepare_plain(listener);
    int exits = prepare_process(is_plain, &err);
    bool failed = exits < 0 || workload_init(&workload, &err) < 0 ||
                  (has_flag(argv, "--on-host") && prepare_for_host(&err) < 0);
    if (warden.fd >= 0)
        channel_finish(&warden, failed ? &err : NULL, WAIT_FOREVER);
    else if (failed)
        fprintf(stderr, "hutch-guest: %s\n", err.message);
    channel_close(&warden);
    if (failed)
        return 1;
    serve(listener, exits);
}
