/* Connect calls to the inside of a sandbox. */
#pragma once

#include "client/remote.h"

struct rpc {
    const struct remote *box;
    const char *path;    /* such as /process.Process/Start */
    const char *user;    /* NULL for the sandbox's own */
    int64_t timeout_ms;  /* as in a client_request, but a stream has none */
    int64_t lifetime_ms; /* the server ends a stream after this, unless it is 0 */
};

/* `reply` may be NULL. */
int rpc_call(struct client *client, const struct rpc *rpc, const json_t *message, json_t **reply,
             struct error *err);

/* The same for a message that is text already, and a reply that does not matter. */
int rpc_send(struct client *client, const struct rpc *rpc, const struct buf *message,
             struct error *err);

/* Starts a call whose reply is a stream. */
int rpc_open(struct client *client, const struct rpc *rpc, const json_t *message,
             struct error *err);

/* Returns the stream's next message. A stream that ends well gives ERROR_CLOSED. */
json_t *rpc_next(struct client *client, const struct remote *box, struct error *err);
