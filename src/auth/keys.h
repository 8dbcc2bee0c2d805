/* API keys. Each belongs to a tenant, and a tenant sees only what its own keys have made. */
#pragma once

#include "store/keys.h"

struct key_secret {
    char text[45];
};

/* Makes sure of the two built-in keys, whose secrets are files in the working directory for the
 * commands on this machine to read. One whose file has gone is replaced. */
int keys_prepare(struct error *err);

/* With no tenant named, the key gets a new one. */
int key_create(const char *name, const char *tenant_name, int64_t expires_ms, struct key *key,
               struct key_secret *secret, struct error *err);

/* Fails with ERROR_UNAUTHENTICATED if the secret is NULL, unknown or expired. */
int key_check(const char *secret, struct key *key, struct error *err);

/* By its id, or by a name that no other has. A built-in key is replaced by a fresh one. */
int key_remove(const char *id_or_name, struct error *err);
