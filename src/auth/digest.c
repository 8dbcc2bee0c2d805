#include "auth/digest.h"

#include <openssl/crypto.h>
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

bool secret_equal(const char *given, const char *secret)
{
    size_t len = strlen(secret);
    return given && strlen(given) == len && CRYPTO_memcmp(given, secret, len) == 0;
}
