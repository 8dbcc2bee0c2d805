/* The tool calls that are under way. In the earlier revisions, a client cancels one from another
 * connection. */
#pragma once

#include "api/mcp/protocol.h"

struct flight {
    const struct mcp_exchange *exchange;
    const json_t *id;
    LIST_ENTRY(flight) link;
};

#define auto_flight AUTO(flight_end)

void flight_begin(struct flight *flight, const struct mcp_exchange *exchange, const json_t *id);
void flight_end(struct flight *flight);

/* Only one of the same caller, key and session. `id` may be NULL. */
void flights_cancel(const struct mcp_exchange *asker, const json_t *id);
