#include "http/transport.h"

#include <sys/socket.h>

#define LINGER_MS 2000

void transport_close(struct transport *transport)
{
    fd_close(&transport->fd);
}

static int connection_lost(struct error *err)
{
    return error_set(err, ERROR_CLOSED, "the connection was lost");
}

ssize_t transport_read(struct transport *transport, char *out, size_t size, struct wait wait,
                       struct error *err)
{
    for (;;) {
        ssize_t len = recv(transport->fd, out, size, MSG_DONTWAIT);
        if (len >= 0)
            return len;
        if (errno != EAGAIN)
            return connection_lost(err);
        if (io_wait(transport->fd, POLLIN, wait, err) < 0)
            return -1;
    }
}

int transport_write(struct transport *transport, const struct span *pieces, size_t count,
                    int64_t patience_ms, struct error *err)
{
    struct iovec parts[4];
    size_t left = 0;
    for (size_t i = 0; i < count; i++) {
        parts[i] = (struct iovec){(void *)pieces[i].bytes, pieces[i].len};
        left += pieces[i].len;
    }

    const struct msghdr message = {.msg_iov = parts, .msg_iovlen = count};
    while (left > 0) {
        ssize_t len = sendmsg(transport->fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
        if (len < 0 && errno != EAGAIN)
            return connection_lost(err);
        if (len < 0 && io_wait(transport->fd, POLLOUT, WAIT_MS(patience_ms), err) < 0)
            return -1;
        for (size_t i = 0; i < count && len > 0; i++) {
            size_t sent = MIN((size_t)len, parts[i].iov_len);
            if (sent > 0)
                parts[i] =
                    (struct iovec){(char *)parts[i].iov_base + sent, parts[i].iov_len - sent};
            len -= (ssize_t)sent;
            left -= sent;
        }
    }
    return 0;
}

void transport_linger(struct transport *transport)
{
    shutdown(transport->fd, SHUT_WR);
    const struct wait wait = WAIT_MS(LINGER_MS);
    char discarded[16 * KIB];
    struct error ignored;
    while (clock_steady_ms() < wait.deadline &&
           transport_read(transport, discarded, sizeof discarded, wait, &ignored) > 0)
        continue;
}
