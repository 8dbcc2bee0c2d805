#include "egress/authority.h"

#include "base/random.h"
#include "base/text.h"
#include "store/secrets.h"

#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#define SECRET_NAME "egress authority"
#define AUTHORITY_DAYS (30 * 365)
#define SERVER_DAYS 7

static struct buf stored = {.limit = 16 * KIB}; /* the key and then the certificate */
static X509 *authority;
static EVP_PKEY *authority_key, *server_key;
static SSL_CTX *context;

DEFINE_RELEASE(release_bio, BIO *, BIO_free)
DEFINE_RELEASE(release_certificate, X509 *, X509_free)
DEFINE_RELEASE(release_extension, X509_EXTENSION *, X509_EXTENSION_free)
DEFINE_RELEASE(release_key, EVP_PKEY *, EVP_PKEY_free)

struct extension {
    int kind;
    const char *value;
};

static bool extend(X509 *certificate, X509 *issuer, struct extension wanted)
{
    X509V3_CTX names = {0};
    X509V3_set_ctx(&names, issuer, certificate, NULL, NULL, 0);
    AUTO(release_extension)
    X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, &names, wanted.kind, wanted.value);
    return extension && X509_add_ext(certificate, extension, -1);
}

/* Signs itself if there is no authority yet. `extensions` ends with an empty one. */
static X509 *issue(const char *subject, EVP_PKEY *key, int days, const struct extension *extensions)
{
    uint64_t serial;
    random_bytes(&serial, sizeof serial);
    AUTO(release_certificate) X509 *made = X509_new();
    X509 *issuer = authority ? authority : made;
    bool sound = made && X509_set_version(made, X509_VERSION_3) &&
                 ASN1_INTEGER_set_uint64(X509_get_serialNumber(made), serial | 1) &&
                 X509_time_adj_ex(X509_getm_notBefore(made), -1, 0, NULL) &&
                 X509_time_adj_ex(X509_getm_notAfter(made), days, 0, NULL) &&
                 X509_NAME_add_entry_by_txt(X509_get_subject_name(made), "O", MBSTRING_ASC,
                                            (const unsigned char *)subject, -1, -1, 0) &&
                 X509_set_issuer_name(made, X509_get_subject_name(issuer)) &&
                 X509_set_pubkey(made, key);
    while (sound && extensions->value)
        sound = extend(made, issuer, *extensions++);
    return sound && X509_sign(made, authority ? authority_key : key, EVP_sha256()) ? TAKE(made)
                                                                                   : NULL;
}

static int make(struct error *err)
{
    static const struct extension extensions[] = {
        {NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
        {NID_key_usage, "critical,keyCertSign,cRLSign"},
        {NID_subject_key_identifier, "hash"},
        {0},
    };
    char subject[32] = "hutch egress ";
    random_text(subject + strlen(subject), 8, TEXT_LOWER TEXT_DIGITS);

    AUTO(release_key) EVP_PKEY *key = EVP_EC_gen("P-256");
    AUTO(release_certificate)
    X509 *made = key ? issue(subject, key, AUTHORITY_DAYS, extensions) : NULL;
    AUTO(release_bio) BIO *text = BIO_new(BIO_s_mem());
    if (!made || !text || !PEM_write_bio_PrivateKey(text, key, NULL, NULL, 0, NULL, NULL) ||
        !PEM_write_bio_X509(text, made))
        return error_set(err, ERROR_INTERNAL, "making the certificate authority failed");

    char *bytes;
    long len = BIO_get_mem_data(text, &bytes);
    buf_add(&stored, bytes, (size_t)len);
    return stored.failed ? error_no_memory(err)
                         : store_add_own_secret(SECRET_NAME, stored.data, err);
}

int authority_prepare(struct error *err)
{
    int found = store_reveal_own_secret(SECRET_NAME, &stored, err);
    if (found < 0 || (found == 0 && make(err) < 0))
        return -1;

    AUTO(release_bio) BIO *text = BIO_new_mem_buf(buf_str(&stored), -1);
    if (!text || !(authority_key = PEM_read_bio_PrivateKey(text, NULL, NULL, "")) ||
        !(authority = PEM_read_bio_X509(text, NULL, NULL, "")) ||
        !(server_key = EVP_EC_gen("P-256")) || !(context = SSL_CTX_new(TLS_server_method())))
        return error_set(err, ERROR_INTERNAL, "loading the certificate authority failed");
    transport_configure_tls(context);
    return 0;
}

const char *authority_certificate(void)
{
    return strstr(buf_str(&stored), "-----BEGIN CERTIFICATE-----");
}

int authority_accept(struct transport *transport, const char *name, struct wait wait,
                     struct error *err)
{
    char names[300];
    text_format(names, sizeof names, "DNS:%s", name);
    const struct extension extensions[] = {
        {NID_subject_alt_name, names},
        {NID_key_usage, "critical,digitalSignature"},
        {NID_ext_key_usage, "serverAuth"},
        {NID_authority_key_identifier, "keyid"},
        {0},
    };
    AUTO(release_certificate)
    X509 *certificate = issue("hutch", server_key, SERVER_DAYS, extensions);
    SSL *tls = transport->tls = SSL_new(context);
    if (!certificate || !tls || !SSL_use_certificate(tls, certificate) ||
        !SSL_use_PrivateKey(tls, server_key) || !SSL_set_fd(tls, transport->fd))
        return error_no_memory(err);

    for (int result; (result = SSL_accept(tls)) != 1;)
        if (transport_await_tls(transport, result, wait, err) < 0)
            return -1;
    return 0;
}
