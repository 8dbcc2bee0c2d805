/* What no tenant may reach, whatever its policy and however it asks: this host, and addresses that
 * are not public. Only the operator opens any of them. */
#pragma once

#include "base/error.h"
#include "egress/address.h"

#include <jansson.h>

#define ANY_PORT 0

/* Adds an entry of network.allow_private: a range, or {cidr, ports, tenants}. Call it before there
 * are threads. */
int guard_open(json_t *entry, struct error *err);

/* For the start, once the store is open. */
void guard_warn_of_unknown_tenants(void);

/* Returns 0 for a public address and 1 for one that the operator has opened. Fails with
 * ERROR_FORBIDDEN for any other. */
int guard_check(int64_t tenant, const struct address *address, int port, struct error *err);
