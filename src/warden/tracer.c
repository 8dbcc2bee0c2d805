#include "warden/tracer.h"

#include <signal.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/file.h"
#include "warden/census.h"

#define NAME "hutch-pause"
#define TIMEOUT_MS 20000
#define PATIENCE 500 /* in rounds. SIGURG does no harm, but can be blocked */

struct round {
    int signal;      /* for the threads that something in the sandbox is tracing */
    bool is_settled; /* no thread was new, and none was running */
    bool was_refused;
};

static void hold_thread(pid_t process, pid_t thread, struct round *round)
{
    bool is_new = ptrace(PTRACE_SEIZE, thread, NULL, NULL) == 0;
    if (is_new)
        ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);

    auto_buf struct buf text = BUF(4 * KIB);
    const char *state = census_stat(thread, &text);
    if (!is_new && (!state || strchr("tZX", *state)))
        return;

    /* One that is ours and asleep in the kernel cannot come out of it. One that is a debugger's
     * stops at any signal, and waits for that debugger, which is held too. */
    pid_t tracer = is_new ? getpid() : census_tracer(thread);
    if (!is_new && tracer == getpid() && *state != 'R')
        return;
    if (tracer && tracer != getpid())
        tgkill(process, thread, round->signal);
    round->was_refused |= !tracer;
    round->is_settled = false;
}

static void hold_process(pid_t process, void *round)
{
    int64_t thread;
    auto_dir DIR *threads = opendir(SHORT_PATH("/proc/%d/task", process));
    for (const char *name; threads && (name = file_next_name(threads));)
        if (text_to_int(name, 1, INT32_MAX, &thread))
            hold_thread(process, (pid_t)thread, round);
}

/* It never waits for them, which would take away the signals that they were about to receive. A
 * refusal may pass, as when a thread is exiting, so it counts only if it comes again and again. */
static _Noreturn void hold_all(const struct record *record, int guest, int report)
{
    int null = open("/dev/null", O_RDWR);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        dup2(null, fd);
    io_close_others((const int[]){guest, report}, 2);
    prctl(PR_SET_NAME, NAME);
    if (setsid() < 0 || chdir("/") < 0)
        _exit(1);

    /* A thread that was forking as it was seized shows its child only in the round after. */
    int64_t deadline = clock_steady_ms() + TIMEOUT_MS;
    for (int number = 0, settled = 0, refusals = 0; settled < 2; number++, clock_sleep_ms(1)) {
        struct round round = {.signal = number < PATIENCE ? SIGURG : SIGSTOP, .is_settled = true};
        census_take(record, hold_process, &round);
        settled = round.is_settled ? settled + 1 : 0;
        refusals = round.was_refused ? refusals + 1 : 0;
        if (refusals == PATIENCE || clock_steady_ms() > deadline)
            _exit(1);
    }

    struct error ignored;
    if (write(report, "", 1) == 1)
        (void)io_wait(guest, POLLIN, WAIT_FOREVER, &ignored);
    _exit(0);
}

/* The user may be tracing the guest with something of their own. */
static pid_t find_holder(const struct record *record)
{
    struct error gone;
    auto_buf struct buf name = BUF(64);
    pid_t tracer = census_tracer(record->pid);
    return tracer && file_read(AT_FDCWD, SHORT_PATH("/proc/%d/comm", tracer), &name, &gone) == 0 &&
                   text_equal(buf_str(&name), NAME "\n")
               ? tracer
               : 0;
}

bool tracer_is_frozen(const struct record *record)
{
    return find_holder(record) > 0;
}

int tracer_freeze(const struct record *record, struct error *err)
{
    if (tracer_is_frozen(record))
        return 0;
    int ends[2];
    auto_fd int guest = record_open_guest(record, err);
    if (guest < 0)
        return -1;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return error_system(err, "making a pipe");
    auto_fd int report = ends[0];
    pid_t holder = fork();
    if (holder == 0)
        hold_all(record, guest, ends[1]);
    close(ends[1]);
    if (holder < 0)
        return error_system(err, "stopping the sandbox");
    if (read(report, &(char){0}, 1) == 1)
        return 0;
    waitpid(holder, NULL, 0);
    return error_set(err, ERROR_UNAVAILABLE,
                     "a process in the sandbox could not be stopped: with no cgroup that takes "
                     "ptrace, which this host may forbid");
}

int tracer_thaw(const struct record *record, struct error *err)
{
    pid_t pid = find_holder(record);
    auto_fd int holder = pid ? pidfd_open(pid, 0) : -1;
    if (find_holder(record) != pid || !pid)
        return 0;
    if (holder < 0 || pidfd_send_signal(holder, SIGKILL, NULL, 0) < 0)
        return error_system(err, "letting the sandbox go on");
    return io_wait(holder, POLLIN, WAIT_MS(TIMEOUT_MS), err);
}
