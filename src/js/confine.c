#include "js/confine.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

static const int allowed[] = {
    SCMP_SYS(recvfrom),        SCMP_SYS(sendto),       SCMP_SYS(poll),
    SCMP_SYS(ppoll),           SCMP_SYS(brk),          SCMP_SYS(mremap),
    SCMP_SYS(munmap),          SCMP_SYS(gettimeofday), SCMP_SYS(clock_gettime),
    SCMP_SYS(restart_syscall), SCMP_SYS(exit_group),
};

static struct sock_filter instructions[128];
static struct sock_fprog program = {.filter = instructions};

DEFINE_RELEASE(release_filter, scmp_filter_ctx, seccomp_release)

int confine_prepare(struct error *err)
{
    AUTO(release_filter) scmp_filter_ctx filter = seccomp_init(SCMP_ACT_KILL_PROCESS);
    bool failed =
        !filter || seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS) < 0;
    for (size_t i = 0; i < COUNT(allowed) && !failed; i++)
        failed = seccomp_rule_add(filter, SCMP_ACT_ALLOW, allowed[i], 0) < 0;

    /* No memory that it is given can hold code. */
    auto_fd int compiled = memfd_create("filter", MFD_CLOEXEC);
    if (failed ||
        seccomp_rule_add(filter, SCMP_ACT_ALLOW, SCMP_SYS(mmap), 2,
                         SCMP_A2(SCMP_CMP_EQ, PROT_READ | PROT_WRITE),
                         SCMP_A3(SCMP_CMP_EQ, MAP_PRIVATE | MAP_ANONYMOUS)) < 0 ||
        seccomp_export_bpf(filter, compiled) < 0)
        return error_set(err, ERROR_INTERNAL, "the seccomp filter could not be compiled");

    ssize_t size = pread(compiled, instructions, sizeof instructions, 0);
    if (size <= 0 || size == sizeof instructions || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return error_system(err, "preparing the seccomp filter");
    program.len = (unsigned short)((size_t)size / sizeof *instructions);
    return 0;
}

int confine_self(void)
{
    return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program);
}
