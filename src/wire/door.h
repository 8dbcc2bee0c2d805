/* How the gateway reaches a guest in another service's sandbox: by a WebSocket for each connection,
 * through that service's proxy for ports. */
#pragma once

#include <stdint.h>

#include "base/source.h"

/* Guests outlive upgrades, so none of these changes. */
#define DOOR_PORT 49982
#define DOOR_FOLDER "/var/lib/hutch-guest"
#define DOOR_TOKEN_VARIABLE "HUTCH_DOOR_TOKEN"
#define DOOR_TOKEN_HEADER "Hutch-Door-Token"
#define DOOR_PROOF_VARIABLE "HUTCH_DOOR_PROOF"
#define DOOR_PROOF_HEADER "Hutch-Door-Proof"   /* in the answer: any user can take a free port */
#define DOOR_ACCEPT_HEADER "Hutch-Door-Accept" /* what to answer with: the guest has no SHA-1 */
#define DOOR_EXIT_PORT_TAKEN 3

/* One end, after the handshake. It is the first member of whatever implements it. */
struct websocket {
    int fd;
    bool is_client;
    int64_t patience_ms; /* with a peer that takes nothing once `local` has hung up; or NEVER */
    struct span early;   /* what was read along with the handshake */

    /* Each returns how many bytes it moved, 0 where it would wait, or -1 once none can pass. */
    ssize_t (*read)(struct websocket *socket, char *out, size_t size);
    ssize_t (*write)(struct websocket *socket, struct span bytes);
};

/* Carries bytes between it and a stream socket until either closes. Returns false if the peer was
 * lost instead. */
bool door_relay(struct websocket *peer, int local);
