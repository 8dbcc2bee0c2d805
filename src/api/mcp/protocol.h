/* MCP's messages, in both of its eras: 2026-07-28, where each request says its version, and the
 * earlier revisions, which begin with `initialize`. Neither leaves any state here. */
#pragma once

#include "api/request.h"
#include "tools/tools.h"

enum {
    RPC_PARSE_ERROR = -32700,
    RPC_INVALID_REQUEST = -32600,
    RPC_NO_SUCH_METHOD = -32601,
    RPC_INVALID_PARAMS = -32602,
    RPC_INTERNAL_ERROR = -32603,
    RPC_HEADER_MISMATCH = -32020,
    RPC_UNSUPPORTED_VERSION = -32022,
};

/* One POST, with the message in it that is being answered. */
struct mcp_exchange {
    struct request *req;
    struct caller caller;
    int status; /* for the reply, if that has not been begun */
    json_t *progress_token;
    int64_t progress;
};

/* Returns the response, or NULL if there is to be none. */
json_t *mcp_answer(struct mcp_exchange *exchange, json_t *message);

/* `id` may be NULL. */
json_t *mcp_error(json_t *id, int code, const char *message);
