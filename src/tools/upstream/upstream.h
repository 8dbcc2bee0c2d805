/* Other MCP servers, whose tools hutch offers as its own. Their credentials stay in this folder. */
#pragma once

#include "base/io.h"

#include <jansson.h>

/* The tools of the servers that a tenant may use or, given a name, of that one: an array of
 * {server, tool, name, description?, inputSchema, outputSchema?, annotations?}. `tool` is the
 * server's own name for it, and `name` is mcp__<server>__<tool>. A server that cannot be reached
 * has the tools that it last had, or none. The items are shared, and must not be changed. */
json_t *upstream_tools(int64_t tenant, const char *server, struct wait wait);

/* The servers that a tenant may use, as an array of {name, transport, state}. It connects to
 * none. */
json_t *upstream_servers(int64_t tenant);

struct upstream_call {
    int64_t tenant;
    const char *server;
    const char *tool;
    json_t *arguments; /* an object, or NULL */
    int caller;        /* a socket whose hanging up cancels it */

    /* After a failure: auth_unavailable, transport_error, timeout, server_error or tool_not_found,
     * and whether the server may have acted all the same. */
    const char *code;
    bool is_outcome_unknown;
};

/* Returns MCP's result: {content, structuredContent?, isError?}. */
json_t *upstream_call(struct upstream_call *call, struct error *err);
