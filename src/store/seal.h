/* Encryption of secrets in the database, under a key that is kept outside it in master.key.
 *
 * A sealed value is a version byte, a 12-byte nonce, the AES-256-GCM ciphertext and its 16-byte
 * tag. It is bound to a context, such as its row's id, so that it cannot be moved to another. */
#pragma once

#include "store/sign.h"
#include "store/sql.h"
#include "store/store.h"

/* The key may be made only with a new database: a fresh one would open nothing in an old one. */
int seal_load_key(bool may_make, struct error *err);

int seal(const char *text, const char *context, struct buf *out, struct error *err);
int unseal_column(const struct rows *rows, int column, const char *context, struct buf *out,
                  struct error *err);
