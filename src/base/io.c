#include "base/io.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>
#include <sys/socket.h>

int io_wait(int fd, short events, struct wait wait, struct error *err)
{
    struct pollfd fds[] = {{.fd = fd, .events = events}, {.fd = wait.caller, .events = POLLRDHUP}};
    for (;;) {
        int ready = poll(fds, COUNT(fds), clock_poll_timeout(wait.deadline));
        if (ready < 0 && errno != EINTR)
            return error_system(err, "waiting");
        if (ready > 0 && fds[1].revents)
            return error_set(err, ERROR_CANCELED, "the client has gone");
        if (ready > 0)
            return 0;
        if (clock_steady_ms() >= wait.deadline)
            return error_set(err, ERROR_TIMEOUT, "timed out");
    }
}

bool io_ready(int fd, short events)
{
    return poll(&(struct pollfd){.fd = fd, .events = events}, 1, 0) > 0;
}

struct fd_message {
    char byte;
    struct iovec payload;
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
    struct msghdr header;
};

static void fd_message_init(struct fd_message *message)
{
    *message = (struct fd_message){
        .payload = {&message->byte, 1},
        .header = {.msg_iov = &message->payload,
                   .msg_iovlen = 1,
                   .msg_control = message->control,
                   .msg_controllen = CMSG_LEN(sizeof(int))},
    };
}

int io_send_fd(int socket, int fd, int flags)
{
    struct fd_message message;
    fd_message_init(&message);
    struct cmsghdr *control = (struct cmsghdr *)message.control;
    control->cmsg_level = SOL_SOCKET;
    control->cmsg_type = SCM_RIGHTS;
    control->cmsg_len = CMSG_LEN(sizeof fd);
    memcpy(CMSG_DATA(control), &fd, sizeof fd);
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message.header, flags | MSG_NOSIGNAL)) < 0 ? -1 : 0;
}

int io_receive_fd(int socket)
{
    struct fd_message message;
    fd_message_init(&message);
    ssize_t len = TEMP_FAILURE_RETRY(recvmsg(socket, &message.header, MSG_CMSG_CLOEXEC));
    if (len < 0)
        return -1;

    int fd = -1;
    struct cmsghdr *control = CMSG_FIRSTHDR(&message.header);
    if (control && control->cmsg_type == SCM_RIGHTS && control->cmsg_len == CMSG_LEN(sizeof fd))
        memcpy(&fd, CMSG_DATA(control), sizeof fd);
    else
        errno = len == 0 ? EPIPE : message.header.msg_flags & MSG_CTRUNC ? EMFILE : EBADMSG;
    return fd;
}

bool io_has_fd(int socket)
{
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1}, .msg_iovlen = 1};
    return recvmsg(socket, &message, MSG_PEEK | MSG_DONTWAIT) > 0 && message.msg_flags & MSG_CTRUNC;
}

void io_tune_tcp(int socket)
{
    static const int options[][3] = {
        {IPPROTO_TCP, TCP_NODELAY, 1},   {SOL_SOCKET, SO_KEEPALIVE, 1},
        {IPPROTO_TCP, TCP_KEEPIDLE, 60}, {IPPROTO_TCP, TCP_KEEPINTVL, 15},
        {IPPROTO_TCP, TCP_KEEPCNT, 4},
    };
    for (size_t i = 0; i < COUNT(options); i++)
        (void)setsockopt(socket, options[i][0], options[i][1], &options[i][2], sizeof(int));
}

void io_close_others(const int *keep, size_t count)
{
    for (unsigned from = STDERR_FILENO + 1;;) {
        unsigned kept = ~0U;
        for (size_t i = 0; i < count; i++)
            if (keep[i] >= (int)from)
                kept = MIN(kept, (unsigned)keep[i]);
        if (kept > from && close_range(from, kept - 1, 0) < 0)
            abort(); /* going on would leak a descriptor to someone less trusted */
        if (kept == ~0U)
            return;
        from = kept + 1;
    }
}
