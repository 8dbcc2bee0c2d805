/* SHA-256, and comparing secrets. */
#pragma once

#include <openssl/types.h>

#include "base/error.h"

struct digest {
    uint8_t bytes[32];
    char hex[65];
};

struct digest digest_of(const void *bytes, size_t len);

/* For bytes that come in pieces. It starts zeroed, and may begin any number of times. */
struct hasher {
    EVP_MD_CTX *context;
};

int hasher_begin(struct hasher *hasher, struct error *err);
void hasher_add(struct hasher *hasher, const void *bytes, size_t len);
struct digest hasher_end(struct hasher *hasher);

#define auto_hasher AUTO(hasher_free)
void hasher_free(struct hasher *hasher);

/* Takes a time that does not depend on where the two differ. `given` may be NULL. */
bool secret_equal(const char *given, const char *secret);
