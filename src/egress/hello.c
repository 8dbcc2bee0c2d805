#include "egress/hello.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <pthread.h>

static SSL_CTX *context;

DEFINE_RELEASE(release_tls, SSL *, SSL_free)

/* A list's length in two bytes, a type, the name's length in two, and the name. */
static void read_name(SSL *tls, char name[DOMAIN_SIZE])
{
    const unsigned char *at;
    size_t len;
    if (!SSL_client_hello_get0_ext(tls, TLSEXT_TYPE_server_name, &at, &len) || len < 5 ||
        at[2] != TLSEXT_NAMETYPE_host_name || (size_t)(at[3] << 8 | at[4]) != len - 5 ||
        !domain_read((const char *)at + 5, len - 5, name))
        name[0] = '\0';
}

static int take_hello(SSL *tls, int *alert, void *unused)
{
    static const char http1[] = "\x08http/1.";
    struct hello *hello = SSL_get_app_data(tls);
    const unsigned char *offers;
    size_t len;
    read_name(tls, hello->name);
    hello->speaks_http1 =
        !SSL_client_hello_get0_ext(tls, TLSEXT_TYPE_application_layer_protocol_negotiation, &offers,
                                   &len) ||
        memmem(offers, len, http1, sizeof http1 - 1);
    return SSL_CLIENT_HELLO_RETRY;
}

static void make_context(void)
{
    context = SSL_CTX_new(TLS_server_method());
    if (context)
        SSL_CTX_set_client_hello_cb(context, take_hello, NULL);
}

enum hello_state hello_read(struct span bytes, struct hello *hello)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_context);
    AUTO(release_tls) SSL *tls = SSL_new(context);
    if (!tls)
        return HELLO_MALFORMED;

    BIO *in = BIO_new_mem_buf(bytes.bytes, (int)bytes.len);
    SSL_set_bio(tls, in, BIO_new(BIO_s_null()));
    BIO_set_mem_eof_return(in, -1);
    SSL_set_app_data(tls, hello);

    int need = SSL_get_error(tls, SSL_accept(tls));
    ERR_clear_error();
    return need == SSL_ERROR_WANT_CLIENT_HELLO_CB ? HELLO_WHOLE
           : need == SSL_ERROR_WANT_READ          ? HELLO_PARTIAL
                                                  : HELLO_MALFORMED;
}
