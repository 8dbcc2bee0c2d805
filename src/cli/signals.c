#include "cli/signals.h"

#include <signal.h>
#include <sys/signalfd.h>

/* Long enough for a server that works to finish a call, so that its outcome is known. */
#define GRACE_MS 3000

/* Those that do not end a process, and those that report its own faults. */
static const int not_held[] = {SIGCHLD, SIGCONT, SIGTSTP, SIGTTIN, SIGTTOU, SIGURG, SIGWINCH,
                               SIGBUS,  SIGFPE,  SIGILL,  SIGSEGV, SIGSYS,  SIGTRAP};

static int hold(sigset_t *set, struct error *err)
{
    /* One that is ignored stays so, as nohup expects. */
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigdelset(set, number);
    }
    pthread_sigmask(SIG_BLOCK, set, NULL);
    int fd = signalfd(-1, set, SFD_CLOEXEC | SFD_NONBLOCK);
    return fd < 0 ? error_system(err, "watching for signals") : fd;
}

int signals_hold_fatal(struct client *client, struct error *err)
{
    sigset_t set;
    sigfillset(&set);
    for (size_t i = 0; i < COUNT(not_held); i++)
        sigdelset(&set, not_held[i]);
    int fd = hold(&set, err);
    client_interrupt_on(client, fd, GRACE_MS);
    return fd;
}

int signals_hold_terminal(struct error *err)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGWINCH);
    sigaddset(&set, SIGTSTP);
    return hold(&set, err);
}

int signals_take(int fd)
{
    struct signalfd_siginfo info;
    return read(fd, &info, sizeof info) == sizeof info ? (int)info.ssi_signo : 0;
}

void signals_suspend(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTSTP);
    raise(SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    pthread_sigmask(SIG_BLOCK, &set, NULL);
}
