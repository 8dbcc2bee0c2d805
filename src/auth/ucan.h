/* UCAN invocations, as ucanto writes them: an invoker asks for a capability, and proves by a chain
 * of delegations that a root has passed it on. */
#pragma once

#include "auth/did.h"

#define UCAN_MAX_LEN (16 * KIB)
#define UCAN_MAX_CHAIN 8  /* links, with the invocation */
#define UCAN_MAX_STEPS 32 /* proofs tried, over all of a token's chains */

struct ucan_policy {
    const char *audience; /* our own DID */
    const char *ability;
    const char *resource;
    const json_t *trusted; /* an array of DIDs, each good as a root or as an invoker */
    int64_t now_s;

    /* Finds the keys of a DID other than a did:key. It is asked only about one that is trusted, or
     * that a chain of good signatures from a trusted one has named. */
    int (*resolve)(const char *did, struct did_keys *keys, void *context, struct error *err);
    void *context;
};

struct ucan_caller {
    struct did root;
    struct did invoker;
    bool root_is_trusted; /* or else only the invoker is */
};

/* Fails with ERROR_UNAUTHENTICATED, whatever is wrong. A token may be used any number of times, as
 * clients send one with every request of a connection. */
int ucan_verify(const char *token, const struct ucan_policy *policy, struct ucan_caller *caller,
                struct error *err);
