/* The filter that JavaScript's workers run under, put to native code as an escape would put it. */
#include "js/confine.h"
#include "unit.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

struct attempt {
    long number;
    long args[6];
};

/* Returns 0 if the call succeeded, 1 if it failed, or the negative of the signal that it brought.
 */
static int try_call(const struct attempt *attempt, bool is_confined)
{
    struct error err;
    int status;
    pid_t child = fork();
    if (child == 0) {
        const long *args = attempt->args;
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        if (is_confined && (confine_prepare(&err) < 0 || confine_self() < 0))
            _exit(2);
        syscall(SYS_exit_group,
                syscall(attempt->number, args[0], args[1], args[2], args[3], args[4], args[5]) < 0);
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    return WIFSIGNALED(status) ? -WTERMSIG(status) : WEXITSTATUS(status);
}

TEST(what_reaches_outside_kills_a_worker)
{
    unit_scratch_dir();
    const struct attempt attempts[] = {
        {SYS_openat, {AT_FDCWD, (long)"made", O_CREAT | O_WRONLY, 0600}},
        {SYS_openat, {AT_FDCWD, (long)"/dev/null", O_RDONLY}},
        {SYS_socket, {AF_INET, SOCK_STREAM}},
        {SYS_socket, {AF_UNIX, SOCK_DGRAM}},
        {SYS_execve, {(long)"/bin/true", (long)(const char *[]){"true", NULL}}},
        {SYS_clone, {SIGCHLD}},
        {SYS_kill, {getpid(), 0}},
        {SYS_mmap, {0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1}},
        {SYS_mprotect, {0, 0, PROT_EXEC}},
    };
    foreach_case (attempt, attempts)
        assert_int_equal(try_call(attempt, true), -SIGSYS);
    assert_int_equal(access("made", F_OK), -1);
    foreach_case (attempt, attempts)
        assert_int_equal(try_call(attempt, false), 0);
}

TEST(a_worker_can_have_memory)
{
    const struct attempt memory = {
        SYS_mmap, {0, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1}};
    assert_int_equal(try_call(&memory, true), 0);
}
