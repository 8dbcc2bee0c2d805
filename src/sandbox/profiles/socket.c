#include "sandbox/profiles/socket.h"

#include <sys/socket.h>
#include <sys/un.h>

#include "base/text.h"

int guest_socket_connect(const char *path, struct error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    text_format(address.sun_path, sizeof address.sun_path, "%s", path);
    auto_fd int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return fd_take(&fd);
    if (errno == EAGAIN)
        return error_set(err, ERROR_LIMIT, "the sandbox has too many requests waiting");
    error_fill_errno(err,
                     errno == ENOENT || errno == ECONNREFUSED ? ERROR_CLOSED : ERROR_UNAVAILABLE,
                     "reaching the sandbox");
    return -1;
}
