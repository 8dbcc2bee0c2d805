#include "http/tls.h"

#include <netinet/in.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <string.h>

#include "base/lock.h"

#define HANDSHAKE_RECORD 22

DEFINE_RELEASE(release_context, SSL_CTX *, SSL_CTX_free)
DEFINE_RELEASE(release_bio, BIO *, BIO_free)
DEFINE_RELEASE(release_certificate, X509 *, X509_free)
DEFINE_RELEASE(release_key, EVP_PKEY *, EVP_PKEY_free)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static SSL_CTX *current;

static int use_chain(SSL_CTX *context, const struct buf *chain, struct error *err)
{
    AUTO(release_bio) BIO *text = BIO_new_mem_buf(buf_str(chain), (int)chain->len);
    for (size_t count = 0;; count++) {
        AUTO(release_certificate)
        X509 *next = text ? PEM_read_bio_X509(text, NULL, NULL, "") : NULL;
        if (!next && count > 0 && ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE)
            return 0;
        if (!next || !(count ? SSL_CTX_add1_chain_cert(context, next)
                             : SSL_CTX_use_certificate(context, next)))
            return error_set(err, ERROR_INVALID,
                             "tls.certificate is not a usable chain of PEM certificates");
    }
}

static int use_key(SSL_CTX *context, const struct buf *pem, struct error *err)
{
    AUTO(release_bio) BIO *text = BIO_new_mem_buf(buf_str(pem), (int)pem->len);
    AUTO(release_key) EVP_PKEY *key = text ? PEM_read_bio_PrivateKey(text, NULL, NULL, "") : NULL;
    if (!key)
        return error_set(err, ERROR_INVALID,
                         "tls.key is not a PEM private key without a passphrase");
    if (!SSL_CTX_use_PrivateKey(context, key) || !SSL_CTX_check_private_key(context))
        return error_set(err, ERROR_INVALID,
                         "tls.key is not the key of the first certificate in tls.certificate");
    return 0;
}

int tls_load(const struct buf *chain, const struct buf *key, struct error *err)
{
    AUTO(release_context) SSL_CTX *context = SSL_CTX_new(TLS_server_method());
    if (!context)
        return error_no_memory(err);
    if (use_chain(context, chain, err) < 0 || use_key(context, key, err) < 0)
        return -1;
    transport_configure_tls(context);

    HOLD(&lock);
    SSL_CTX_free(current);
    current = TAKE(context);
    return 0;
}

static SSL_CTX *hold_current(void)
{
    HOLD(&lock);
    return current && SSL_CTX_up_ref(current) ? current : NULL;
}

/* Its bytes have crossed no network if they come from the very address that they were sent to. */
static bool is_local(int socket)
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } ours = {0}, theirs = {0};
    if (getsockname(socket, &ours.any, &(socklen_t){sizeof ours}) < 0 ||
        getpeername(socket, &theirs.any, &(socklen_t){sizeof theirs}) < 0)
        return false;
    return ours.any.sa_family == AF_INET
               ? ours.v4.sin_addr.s_addr == theirs.v4.sin_addr.s_addr
               : IN6_ARE_ADDR_EQUAL(&ours.v6.sin6_addr, &theirs.v6.sin6_addr);
}

int tls_accept(struct transport *transport, struct wait wait, struct error *err)
{
    AUTO(release_context) SSL_CTX *context = hold_current();
    if (!context)
        return 0;

    char first = 0;
    if (io_wait(transport->fd, POLLIN, wait, err) < 0)
        return -1;
    if (recv(transport->fd, &first, 1, MSG_PEEK | MSG_DONTWAIT) == 1 && first != HANDSHAKE_RECORD)
        return is_local(transport->fd)
                   ? 0
                   : error_set(err, ERROR_FORBIDDEN, "this server speaks HTTPS: use https://");

    if (!(transport->tls = SSL_new(context)) || !SSL_set_fd(transport->tls, transport->fd))
        return error_no_memory(err);
    for (int result; (result = SSL_accept(transport->tls)) != 1;)
        if (transport_await_tls(transport, result, wait, err) < 0)
            return -1;
    return 0;
}
