/* hutch-js: runs untrusted JavaScript. Scripts have corrupted QuickJS's heap, so it shares memory
 * with nothing. This process makes one runtime and runs no script in it; each worker is a fork,
 * which is confined and then runs one. */
#include "base/file.h"
#include "base/io.h"
#include "base/log.h"
#include "base/text.h"
#include "js/confine.h"
#include "js/engine.h"
#include "js/world.h"
#include "wire/script.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define NICENESS 5
#define OWN_MEMORY (192 * MIB) /* for the program, its stack and the messages that it holds */

static int limit(int resource, rlim_t most)
{
    struct rlimit present = {0};
    getrlimit(resource, &present);
    most = MIN(most, present.rlim_max);
    return setrlimit(resource, &(struct rlimit){most, most});
}

/* Its limit on CPU holds even if the gateway is too busy to keep its deadline. */
static _Noreturn void work(pid_t parent, int gateway, int64_t deadline_s)
{
    int self = (int)syscall(SYS_pidfd_open, getpid(), 0);
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent ||
        io_send_fd(gateway, self, 0) < 0)
        _exit(1);

    world_renew();
    close_range(0, (unsigned)gateway - 1, 0);
    close_range((unsigned)gateway + 1, ~0U, 0);
    if (limit(RLIMIT_CPU, (rlim_t)deadline_s + 1) == 0 && confine_self() == 0)
        engine_serve(gateway);
    _exit(1);
}

/* Workers inherit these. The limit on memory holds even if QuickJS's own count does not. */
static int restrain(size_t memory, struct error *err)
{
    if (file_set(AT_FDCWD, "/proc/self/oom_score_adj", err, "1000") < 0)
        return -1;
    (void)setpriority(PRIO_PROCESS, 0, NICENESS); /* it may be nicer already */
    if (chdir("/") < 0 || prctl(PR_SET_NAME, "hutch-js") < 0 || prctl(PR_SET_DUMPABLE, 0) < 0 ||
        limit(RLIMIT_CORE, 0) < 0 || limit(RLIMIT_AS, 2 * memory + OWN_MEMORY) < 0)
        return error_system(err, "setting limits");
    return 0;
}

int main(int argc, char **argv)
{
    struct error err;
    int64_t memory_mb, deadline_s;
    if (argc != 3 || !text_to_int(argv[1], 1, INT32_MAX, &memory_mb) ||
        !text_to_int(argv[2], 1, INT32_MAX, &deadline_s)) {
        log_error("hutch-js is started by `hutch serve`, not by hand");
        return 1;
    }
    world_prepare();
    if (restrain((size_t)memory_mb * MIB, &err) < 0 || confine_prepare(&err) < 0 ||
        engine_prepare((size_t)memory_mb * MIB, &err) < 0) {
        log_error("hutch-js: %s", err.message);
        return 1;
    }

    signal(SIGCHLD, SIG_IGN);
    for (pid_t self = getpid();;) {
        auto_fd int gateway = io_receive_fd(SCRIPT_CONTROL_FD);
        if (gateway < 0 && errno != EBADMSG && errno != EMFILE)
            return 0;
        if (gateway >= 0 && fork() == 0)
            work(self, gateway, deadline_s);
    }
}
