#include "http/digest.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include "base/text.h"

struct digest digest_of(const void *bytes, size_t len)
{
    struct digest digest;
    if (!SHA256(bytes, len, digest.bytes))
        abort(); /* any value would be a wrong one, and might match another */
    text_hex(digest.bytes, sizeof digest.bytes, digest.hex);
    return digest;
}

int hasher_begin(struct hasher *hasher, struct error *err)
{
    if (!hasher->context)
        hasher->context = EVP_MD_CTX_new();
    return hasher->context && EVP_DigestInit_ex(hasher->context, EVP_sha256(), NULL)
               ? 0
               : error_no_memory(err);
}

void hasher_add(struct hasher *hasher, const void *bytes, size_t len)
{
    EVP_DigestUpdate(hasher->context, bytes, len);
}

struct digest hasher_end(struct hasher *hasher)
{
    struct digest digest = {0};
    EVP_DigestFinal_ex(hasher->context, digest.bytes, NULL);
    text_hex(digest.bytes, sizeof digest.bytes, digest.hex);
    return digest;
}

void hasher_free(struct hasher *hasher)
{
    EVP_MD_CTX_free(TAKE(hasher->context));
}

bool secret_equal(const char *given, const char *secret)
{
    size_t len = strlen(secret);
    return given && strlen(given) == len && CRYPTO_memcmp(given, secret, len) == 0;
}
