/* Other MCP servers, whose tools hutch offers as its own. Their credentials stay in this folder. */
#pragma once

#include "base/buf.h"
#include "base/io.h"

#include <jansson.h>
#include <limits.h>

#define UPSTREAM_LIST_MAX MIB

struct upstream_settings {
    char file[PATH_MAX]; /* or empty */
    int64_t idle_s;
    int64_t refresh_s;
    const char *proxy; /* a URL, or empty */
};

/* For this folder. */
extern const struct upstream_settings *upstream_settings;

/* Fails if the file is bad. It connects to nothing. `settings` must last for good. */
int upstream_start(const struct upstream_settings *settings, struct error *err);

/* Kills the processes of stdio servers, which no later gateway could use. */
void upstream_stop(void);

/* Replaces the servers that came from the API, for good. The text is in the file's format. */
int upstream_replace(const struct buf *text, struct error *err);

/* The tools of the servers that a tenant may use or, given a name, of that one: an array of
 * {server, tool, name, description?, inputSchema, outputSchema?, annotations?}. `tool` is the
 * server's own name for it, and `name` is mcp__<server>__<tool>. A server that cannot be reached
 * has the tools that it last had, or none. */
json_t *upstream_tools(int64_t tenant, const char *server, struct wait wait);

/* The same, with only `tool` and `name`. */
json_t *upstream_names(int64_t tenant, const char *server, struct wait wait);

/* Whether a tool with this name in MCP would be that server's. */
bool upstream_could_have(const char *server, const char *name);

/* The servers that a tenant may use, as an array of {name, transport, source, state, toolCount,
 * lastError}. ANY_TENANT gives all, with their `tenants`. It connects to none. */
json_t *upstream_servers(int64_t tenant);

/* What the memory for a reply is charged to. */
struct allowance {
    int (*reserve)(void *context, size_t bytes, struct error *err); /* or NULL */
    void *context;
};

struct upstream_call {
    int64_t tenant;
    const char *server;
    const char *tool;
    json_t *arguments; /* an object, or NULL */
    int caller;        /* a socket whose hanging up cancels it */

    struct allowance allowance;

    /* After a failure: auth_unavailable, transport_error, timeout, server_error, tool_not_found or
     * limit, and whether the server may have acted all the same. */
    const char *code;
    bool is_outcome_unknown;
    bool was_received; /* for this folder: the server got it, though it may have refused */
};

/* Returns MCP's result: {content, structuredContent?, isError?}. */
json_t *upstream_call(struct upstream_call *call, struct error *err);
