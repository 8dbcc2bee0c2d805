/* Hashing and comparing secrets. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct digest {
    uint8_t bytes[32];
    char hex[65];
};

/* SHA-256. */
struct digest digest_of(const void *bytes, size_t len);

/* Takes a time that does not depend on where the two differ. `given` may be NULL. */
bool secret_equal(const char *given, const char *secret);
