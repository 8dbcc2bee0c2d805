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

static int choose_protocol(SSL *tls, const unsigned char **chosen, unsigned char *chosen_len,
                           const unsigned char *offered, unsigned offered_len, void *unused)
{
    static const unsigned char ours[] = "\x08http/1.1";
    if (SSL_select_next_proto((unsigned char **)chosen, chosen_len, ours, sizeof ours - 1, offered,
                              offered_len) == OPENSSL_NPN_NEGOTIATED)
        return SSL_TLSEXT_ERR_OK;
    return SSL_TLSEXT_ERR_NOACK;
}

void transport_configure_tls(SSL_CTX *context)
{
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context,
                        SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET | SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_num_tickets(context, 0);
    SSL_CTX_set_alpn_select_cb(context, choose_protocol, NULL);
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

ssize_t transport_try_write(struct transport *transport, struct span bytes, struct error *err)
{
    if (!transport->tls) {
        ssize_t len = send(transport->fd, bytes.bytes, bytes.len, MSG_DONTWAIT | MSG_NOSIGNAL);
        return len >= 0 ? len : errno == EAGAIN ? 0 : connection_lost(err);
    }
    int len = SSL_write(transport->tls, bytes.bytes, (int)MIN(bytes.len, MIB));
    int need = SSL_get_error(transport->tls, len);
    ERR_clear_error();
    return len > 0                                                       ? len
           : need == SSL_ERROR_WANT_WRITE || need == SSL_ERROR_WANT_READ ? 0
                                                                         : connection_lost(err);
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
