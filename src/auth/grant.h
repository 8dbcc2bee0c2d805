/* One link of a chain of UCANs (version 0.9.1): an invocation or a delegation, which have the same
 * shape. What it says is only a claim until its signature has been checked. */
#pragma once

#include "auth/dag.h"
#include "auth/did.h"

#define UCAN_VERSION "0.9.1"

/* Its values are borrowed from its block. */
struct grant {
    struct did issuer;
    struct did audience;
    json_t *capabilities;
    json_t *proofs;     /* links */
    json_t *expiry;     /* in seconds, or null */
    json_t *not_before; /* this and the next two may be NULL */
    json_t *facts;
    json_t *nonce;
    uint8_t signature[ED25519_SIGNATURE_LEN];
};

/* `block` may be NULL, for one that is missing. */
int grant_read(json_t *block, struct grant *grant, struct error *err);

/* Fails if it has expired, or is not valid yet. */
int grant_check_time(const struct grant *grant, int64_t now_s, struct error *err);

/* Whether it lists just this ability on just this resource. */
bool grant_claims(const struct grant *grant, const char *ability, const char *resource);

/* Whether it passes that on, perhaps by a wildcard. A capability with caveats passes on nothing,
 * since we could not enforce them. */
bool grant_covers(const struct grant *grant, const char *ability, const char *resource);

int grant_check_signature(const struct grant *grant, const struct did_keys *issuers_keys,
                          struct error *err);
