/* Encryption of secrets in the database, under a key that is kept outside it in master.key.
 *
 * A sealed value is a version byte, a 12-byte nonce, the AES-256-GCM ciphertext and its 16-byte
 * tag. It is bound to a context, such as its row's id, so that it cannot be moved to another. */
#pragma once

#include "store/sql.h"

#define SEALED_MAX (4 * MIB)

/* The key may be made only with a new database: a fresh one would open nothing in an old one. */
int seal_load_key(bool may_make, struct error *err);

struct seal_signature {
    char hex[65];
};

/* For links that the server gives out and later takes back. One for a purpose serves no other. */
struct seal_signature seal_sign(const char *purpose, const char *text);

int seal(const char *text, const char *context, struct buf *out, struct error *err);
int unseal_column(const struct rows *rows, int column, const char *context, struct buf *out,
                  struct error *err);
