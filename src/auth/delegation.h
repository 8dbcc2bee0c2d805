/* One link of a chain of UCANs (version 0.9.1). An invocation has the same shape, and is read as
 * one too. What it says is only a claim until its signature has been checked. */
#pragma once

#include "auth/dag.h"
#include "auth/did.h"

#define UCAN_VERSION "0.9.1"

/* Its values are borrowed from its block. */
struct delegation {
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
int delegation_read(json_t *block, struct delegation *delegation, struct error *err);

/* Fails if it has expired, or is not valid yet. */
int delegation_check_time(const struct delegation *delegation, int64_t now_s, struct error *err);

/* Whether it lists just this ability on just this resource. */
bool delegation_claims(const struct delegation *delegation, const char *ability,
                       const char *resource);

/* Whether it passes that on, perhaps by a wildcard. A capability with caveats passes on nothing,
 * since we could not enforce them. */
bool delegation_covers(const struct delegation *delegation, const char *ability,
                       const char *resource);

int delegation_check_signature(const struct delegation *delegation,
                               const struct did_keys *issuers_keys, struct error *err);
