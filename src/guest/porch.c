#include "guest/porch.h"

#include <linux/audit.h>
#include <linux/falloc.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "wire/capture.h"
#include "wire/porch.h"

#define PATIENCE_MS 60000
#define FIRST_X32_CALL 0x40000000

/* Older ways to fallocate, which the kernel's headers do not export. */
#define IOCTL_RESVSP 0x40305828
#define IOCTL_RESVSP64 0x4030582a
#define IOCTL_ZERO_RANGE 0x40305839

#if defined(__x86_64__)
#define OWN_ARCH AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define OWN_ARCH AUDIT_ARCH_AARCH64
#endif

#define FETCH(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define FAIL_IF(test, value, number)                                                               \
    BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, 1),                                               \
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (number))

/* What some releases of Docker's own filter let by. Another architecture's calls and io_uring would
 * get round modes.h, and vsock round the network namespace. Docker measures a disk by its
 * files' lengths, so no file may take space beyond its end. */
static int narrow_calls(struct error *err)
{
    static struct sock_filter code[] = {
        FETCH(arch),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OWN_ARCH, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        FETCH(nr),
        FAIL_IF(BPF_JGE, FIRST_X32_CALL, ENOSYS),
        FAIL_IF(BPF_JEQ, SYS_io_uring_setup, EPERM),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fallocate, 0, 5),
        FETCH(args[1]),
        BPF_STMT(BPF_ALU | BPF_AND | BPF_K, FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE),
        FAIL_IF(BPF_JEQ, FALLOC_FL_KEEP_SIZE, EOPNOTSUPP),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ioctl, 0, 8),
        FETCH(args[1]),
        FAIL_IF(BPF_JEQ, IOCTL_RESVSP, EOPNOTSUPP),
        FAIL_IF(BPF_JEQ, IOCTL_RESVSP64, EOPNOTSUPP),
        FAIL_IF(BPF_JEQ, IOCTL_ZERO_RANGE, EOPNOTSUPP),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_socket, 0, 3),
        FETCH(args[0]),
        FAIL_IF(BPF_JEQ, AF_VSOCK, EAFNOSUPPORT),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    const struct sock_fprog program = {COUNT(code), code};
    return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program) < 0
               ? error_system(err, "loading the seccomp filter")
               : 0;
}

/* Docker mounts by name, and whoever can write above a folder could have put a link in its place
 * since it was judged. */
static int check_places(const struct frame *request, struct error *err)
{
    frame_foreach (request, PORCH_PLACE, field) {
        struct porch_place place;
        struct stat status;
        if (field.len < sizeof place)
            return error_set(err, ERROR_INTERNAL, "the guest was sent a malformed mount");
        memcpy(&place, field.value, sizeof place);
        const char *path = field.value + sizeof place;
        if (stat(path, &status) < 0 || (int64_t)status.st_dev != place.device ||
            (int64_t)status.st_ino != place.inode)
            return error_set(err, ERROR_INVALID,
                             "what Docker mounted on %s is not what was asked for: it has just "
                             "been replaced, or the daemon sees other files than this server",
                             path);
    }
    return 0;
}

static int hand_over_capture(const struct frame *request, int gateway, struct error *err)
{
    struct capture capture;
    if ((frame_int(request, PORCH_STEER, false) && capture_steer(err) < 0) ||
        capture_open(&capture, err) < 0)
        return -1;
    return capture_send(&capture, gateway, err);
}

static int start_listening(struct error *err)
{
    struct sockaddr_un address = {AF_UNIX, PORCH_PATH "/" PORCH_SOCKET};
    umask(0); /* the gateway is another user */
    auto_fd int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return error_system(err, "listening on %s", address.sun_path);
    (void)mkdir(PORCH_PATH "/" PORCH_SIGN, 0777); /* the gateway may be quick to remove it */
    return fd_take(&fd);
}

int porch_open(struct channel *gateway)
{
    struct error err;
    struct frame request;
    const struct wait wait = WAIT_MS(PATIENCE_MS);
    int listener = start_listening(&err);
    if (listener < 0 || io_wait(listener, POLLIN, wait, &err) < 0 ||
        (gateway->fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) < 0 ||
        channel_receive(gateway, &request, wait, &err) < 0)
        _exit(1);

    bool serves = request.type == PORCH_SERVE;
    bool failed = serves ? check_places(&request, &err) < 0 || narrow_calls(&err) < 0
                         : hand_over_capture(&request, gateway->fd, &err) < 0;
    if (serves && !failed)
        return listener;
    channel_finish(gateway, failed ? &err : NULL, wait);
    _exit(failed);
}
