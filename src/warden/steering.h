/* The addresses, the route and the nftables rules in a sandbox's network namespace that steer its
 * outbound traffic to the gateway. The host's own are never touched. */
#pragma once

#include "base/error.h"
#include "wire/capture.h"

/* Where the listener and the socket for queries are bound, at CAPTURE_RESOLVER. It is above the
 * ports that the kernel hands out. */
#define STEERING_PORT 61999

/* Composes the messages, once. */
int steering_compose(struct error *err);

/* Sends them, in the caller's network namespace. Closing a netfilter socket can take 10 ms, so that
 * is left to the worker's exit. */
int steering_apply(struct error *err);
