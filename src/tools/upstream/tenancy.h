/* One tenant's use of one server: its session, made when it is needed and closed when it is idle,
 * and the tools that it last had. Tenants share neither. */
#pragma once

#include "tools/upstream/toolset.h"

/* Starts to fetch the tools, in the background, if they are unknown or stale. Unless `is_urgent`, a
 * server that has been failing is left in peace for a while. */
void tenancy_prepare(struct entry *entry, int64_t tenant, bool is_urgent);

/* Returns the tools, or NULL. If there are none yet it waits for that fetch: only briefly, unless
 * `is_urgent`, so that one bad server does not hold up the rest. */
struct toolset *tenancy_tools(const struct entry *entry, int64_t tenant, bool is_urgent,
                              struct wait wait);

/* As upstream_call, but it leaves `code` alone. */
json_t *tenancy_call(struct entry *entry, struct upstream_call *call, struct error *err);

/* {state, toolCount, lastError}. For ANY_TENANT, that of whichever used the server last. */
json_t *tenancy_describe(const struct entry *entry, int64_t tenant);
