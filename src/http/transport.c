#include "http/transport.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>

#define LINGER_MS 2000

void transport_close(struct transport *transport)
{
    SSL_free(TAKE(transport->tls));
    fd_close(&transport->fd);
}

static int connection_lost(struct error *err)
{
    return error_set(err, ERROR_CLOSED, "the connection was lost");
}

int transport_await_tls(struct transport *transport, int result, struct wait wait,
                        struct error *err)
{
    int need = SSL_get_error(transport->tls, result);
    ERR_clear_error();
    if (need != SSL_ERROR_WANT_READ && need != SSL_ERROR_WANT_WRITE)
        return connection_lost(err);
    return io_wait(transport->fd, need == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT, wait, err);
}

static ssize_t read_tls(struct transport *transport, char *out, size_t size, struct wait wait,
                        struct error *err)
{
    int len;
    while ((len = SSL_read(transport->tls, out, (int)size)) <= 0)
        if (transport_await_tls(transport, len, wait, err) < 0)
            return SSL_get_shutdown(transport->tls) & SSL_RECEIVED_SHUTDOWN ? 0 : -1;
    return len;
}

static int write_tls(struct transport *transport, struct span piece, int64_t patience_ms,
                     struct error *err)
{
    for (size_t at = 0; at < piece.len;) {
        int len = SSL_write(transport->tls, piece.bytes + at, (int)MIN(piece.len - at, MIB));
        if (len <= 0 && transport_await_tls(transport, len, WAIT_MS(patience_ms), err) < 0)
            return -1;
        at += (size_t)MAX(len, 0);
    }
    return 0;
}

ssize_t transport_read(struct transport *transport, char *out, size_t size, struct wait wait,
                       struct error *err)
{
    if (transport->tls)
        return read_tls(transport, out, size, wait, err);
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
    for (size_t i = 0; i < count && transport->tls; i++)
        if (write_tls(transport, pieces[i], patience_ms, err) < 0)
            return -1;
    if (transport->tls)
        return 0;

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
    if (transport->tls)
        SSL_shutdown(transport->tls);
    SSL_free(TAKE(transport->tls));
    shutdown(transport->fd, SHUT_WR);
    const struct wait wait = WAIT_MS(LINGER_MS);
    char discarded[16 * KIB];
    struct error ignored;
    while (clock_steady_ms() < wait.deadline &&
           transport_read(transport, discarded, sizeof discarded, wait, &ignored) > 0)
        continue;
}
