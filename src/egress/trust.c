#include "egress/trust.h"

#include "base/buf.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <pthread.h>

static STACK_OF(X509) * added;
static struct buf added_text = {.limit = 512 * KIB};
static SSL_CTX *context;

DEFINE_RELEASE(release_bio, BIO *, BIO_free)

/* They are written out afresh, so that a key in the same file reaches no sandbox. */
int trust_add(const char *path, struct error *err)
{
    auto_file FILE *file = fopen(path, "re");
    if (!file)
        return error_path(err, "reading network.ca_certificates, %s", path);
    AUTO(release_bio) BIO *text = BIO_new(BIO_s_mem());
    if (!text || !(added = sk_X509_new_null()))
        return error_no_memory(err);

    for (X509 *next; (next = PEM_read_X509(file, NULL, NULL, ""));)
        if (!sk_X509_push(added, next) || !PEM_write_bio_X509(text, next))
            return error_no_memory(err);
    bool at_end = ERR_GET_REASON(ERR_peek_last_error()) == PEM_R_NO_START_LINE;
    ERR_clear_error();
    if (!at_end || sk_X509_num(added) == 0)
        return error_set(err, ERROR_INVALID,
                         "network.ca_certificates, %s, is not a file of PEM certificates", path);

    char *bytes;
    long len = BIO_get_mem_data(text, &bytes);
    buf_add(&added_text, bytes, (size_t)len);
    return buf_check(&added_text, "network.ca_certificates", err);
}

const char *trust_added(void)
{
    return buf_str(&added_text);
}

/* Reading the host's authorities takes tens of milliseconds, so it waits until they are needed. */
static void make_context(void)
{
    if (!(context = SSL_CTX_new(TLS_client_method())))
        return;
    SSL_CTX_set_default_verify_paths(context);
    for (int i = 0; i < sk_X509_num(added); i++)
        X509_STORE_add_cert(SSL_CTX_get_cert_store(context), sk_X509_value(added, i));
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    transport_configure_tls(context);
    ERR_clear_error();
}

int trust_connect(struct transport *transport, const char *name, struct wait wait,
                  struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_context);
    SSL *tls = transport->tls = SSL_new(context);
    if (!tls || !SSL_set_fd(tls, transport->fd) ||
        (!X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(tls), name) &&
         (!SSL_set1_host(tls, name) || !SSL_set_tlsext_host_name(tls, name))))
        return error_no_memory(err);
    ERR_clear_error();

    for (int result; (result = SSL_connect(tls)) != 1;) {
        if (transport_await_tls(transport, result, wait, err) == 0)
            continue;
        long verdict = SSL_get_verify_result(tls);
        if (verdict == X509_V_OK)
            return error_wrap(err, "starting TLS with %s", name);
        return error_set(err, ERROR_UNAUTHENTICATED, "the certificate of %s is not trusted: %s",
                         name, X509_verify_cert_error_string(verdict));
    }
    return 0;
}

#ifdef __SANITIZE_THREAD__
/* The first thread to use an authority fills in OpenSSL's notes on it, and publishes them with an
 * atomic flag. TSan cannot see that in a library, and so reports the next thread's comparison. */
const char *__tsan_default_suppressions(void);
const char *__tsan_default_suppressions(void)
{
    return "race:ASN1_STRING_cmp\n";
}
#endif
