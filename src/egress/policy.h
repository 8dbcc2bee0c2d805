/* Where a tenant lets one of its sandboxes connect. A policy never changes, and is shared by
 * counted references. */
#pragma once

#include "base/error.h"
#include "egress/address.h"

#include <jansson.h>

struct policy;

/* From E2B's allowOut, denyOut, rules, egressProxy and allow_internet_access. Other members are
 * ignored, and NULL allows everything. */
struct policy *policy_read(json_t *network, struct error *err);

/* From "none", "all" or "HOST,...", as URLs and files write it. */
struct policy *policy_read_short(const char *net, struct error *err);

/* From an array of all that is allowed. */
struct policy *policy_allowing(json_t *hosts, struct error *err);

struct policy *policy_retain(struct policy *policy);
void policy_release(struct policy *policy);
DEFINE_RELEASE(release_policy, struct policy *, policy_release)
#define auto_policy AUTO(release_policy)

/* What policy_read takes, with the credentials that it holds; and the same fit to be shown. */
json_t *policy_write(const struct policy *policy);
json_t *policy_describe(const struct policy *policy);

enum verdict {
    VERDICT_DENIED,
    VERDICT_BY_NAME, /* so what is said over the connection must keep to allowed names */
    VERDICT_ALLOWED,
};

/* The name or the address may be NULL, if it is unknown. A name that is denied with no address is
 * never looked up. */
enum verdict policy_judge(const struct policy *policy, const char *name,
                          const struct address *address);

/* Whether it allows the name, whatever address that has. */
bool policy_allows_anywhere(const struct policy *policy, const char *name);

/* Whether it lets every connection go straight to where it is bound. */
bool policy_allows_all(const struct policy *policy);

/* Whether it asks for anything that takes a network. */
bool policy_needs_network(const struct policy *policy);

/* As rules.h has them, or NULL if there are none. */
const json_t *policy_rules(const struct policy *policy);

/* The tenant's SOCKS5 proxy. */
struct socks {
    const char *host; /* NULL if there is none */
    int port;
    const char *username;
    const char *password;
};

struct socks policy_proxy(const struct policy *policy);
