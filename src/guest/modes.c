#include "guest/modes.h"

#include "base/util.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define SYS_FCHMODAT2 452 /* on every architecture, since Linux 6.6 */
#define SET_ID (S_ISUID | S_ISGID)
#define MAKES_FILE (O_CREAT | (O_TMPFILE & ~O_DIRECTORY))

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define UNLESS_CALL(call, skip) LOAD(nr), BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, skip)
#define UNLESS_ANY(argument, bits, skip)                                                           \
    LOAD(args[argument]), BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, bits, 0, skip)
#define ANSWER(number) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (number))

#define REFUSE(call, argument, bits, number)                                                       \
    UNLESS_CALL(call, 3), UNLESS_ANY(argument, bits, 1), ANSWER(number)
#define REFUSE_OPEN(call, flags_at)                                                                \
    UNLESS_CALL(call, 5), UNLESS_ANY(flags_at, MAKES_FILE, 3),                                     \
        UNLESS_ANY((flags_at) + 1, SET_ID, 1), ANSWER(EPERM)

/* Such a chmod seems to work and does nothing, or installing many a package would fail. Anyone may
 * make the device 0:0, by mknod or by a rename; of the types of file, only devices have S_IFCHR's
 * bit. openat2 hides its mode from seccomp. */
static struct sock_filter code[] = {
    REFUSE(SYS_fchmod, 1, SET_ID, 0),
    REFUSE(SYS_fchmodat, 2, SET_ID, 0),
    REFUSE(SYS_FCHMODAT2, 2, SET_ID, 0),
    REFUSE(SYS_mknodat, 2, SET_ID | S_IFCHR, EPERM),
    REFUSE(SYS_renameat2, 4, RENAME_WHITEOUT, EPERM),
    REFUSE_OPEN(SYS_openat, 2),
#ifdef SYS_open
    REFUSE(SYS_chmod, 1, SET_ID, 0),
    REFUSE(SYS_creat, 1, SET_ID, EPERM),
    REFUSE(SYS_mknod, 1, SET_ID | S_IFCHR, EPERM),
    REFUSE_OPEN(SYS_open, 1),
#endif
    UNLESS_CALL(SYS_openat2, 1),
    ANSWER(ENOSYS),
    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
};

bool modes_restrict(void)
{
    const struct sock_fprog program = {COUNT(code), code};
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) == 0;
}
