/* The one way in which the gateway connects to anywhere that a tenant has chosen. A name is
 * resolved once, and the address that was checked is the one that is dialled. */
#pragma once

#include "base/io.h"
#include "egress/domain.h"
#include "egress/policy.h"

#define ADDRESSES_MAX 16

struct addresses {
    struct address items[ADDRESSES_MAX];
    size_t count;
};

struct destination {
    int64_t tenant;
    char name[DOMAIN_SIZE]; /* or empty */
    int port;
    bool has_address; /* or else dial_out() finds one from the name, unless a proxy does */
    struct address address;
    bool is_operators; /* the operator named it, so it may be any address */
    bool is_opened;    /* dial_out() sets this if the address is one of network.allow_private */
};

struct destination_text {
    char text[DOMAIN_SIZE + 8];
};

/* Sends all that is not in network.allow_private through the operator's proxy, whose URL must last
 * for good. Call it before there are threads. */
void dial_use_proxy(const char *url);

/* Whether a proxy can reach names that this host cannot resolve. `policy` may be NULL, here and
 * below. */
bool dial_has_proxy(const struct policy *policy);

/* As programs on the host do. Fails with ERROR_NOT_FOUND if the name has no address. */
int dial_resolve(const char *name, struct addresses *found, struct error *err);

/* Returns a socket that does not block. Fails with ERROR_FORBIDDEN if the policy or the guard
 * refuses. */
int dial_out(struct destination *to, const struct policy *policy, struct wait wait,
             struct error *err);

/* The policy's verdict on all that is known of a destination. */
enum verdict dial_judge(const struct destination *to, const struct policy *policy);

/* As in example.com:443. */
struct destination_text destination_format(const struct destination *to);
