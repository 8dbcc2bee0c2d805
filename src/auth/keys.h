/* API keys. Each belongs to a tenant, and a tenant sees only what its own keys have made. */
#pragma once

#include "auth/rights.h"

struct key_secret {
    char text[45];
};

/* Makes sure of the two built-in keys, whose secrets are files in the working directory for the
 * commands on this machine to read. One whose file has gone is replaced. */
int keys_prepare(struct error *err);

struct key_spec {
    const char *name;
    const char *tenant_name;     /* NULL for a new tenant */
    const char *pair;            /* the access key of the pair that mints it, or NULL */
    int64_t expires_ms;          /* or NEVER */
    const struct rights *rights; /* or NULL for all */
};

int key_create(const struct key_spec *spec, struct key *key, struct key_secret *secret,
               struct error *err);

/* The tenant's may be NULL. */
int key_check_names(const char *name, const char *tenant_name, struct error *err);

/* Whether it could be a key of this server's or, as they look alike, of E2B's. */
bool key_has_our_shape(const char *text);

/* Fails with ERROR_UNAUTHENTICATED if the secret is NULL, unknown or expired, and with
 * ERROR_FORBIDDEN if its tenant is blocked. */
int key_check(const char *secret, struct key *key, struct error *err);

/* Any key by its id, or else one of the tenant's by a name that no other of those has. The tenant
 * may be 0, for all. */
int key_find(const char *id_or_name, int64_t tenant, struct key *key, struct error *err);

/* As key_find names it, among all. A built-in key is replaced by a fresh one. */
int key_remove(const char *id_or_name, struct error *err);
