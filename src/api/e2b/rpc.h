/* Connect RPC with its JSON codec, in which SDKs call a sandbox. */
#pragma once

#include "api/e2b/envelope.h"
#include "api/request.h"
#include "sandbox/operation.h"

#define RPC_INPUT_MAX (16 * MIB)

struct rpc {
    struct request *req;
    struct operation op; /* as the user that the request names */
    struct buf user;
    struct buf pending;

    int64_t timeout_ms; /* 0 if the client set none */
    int64_t deadline;
    int64_t keepalive_ms;
};

#define auto_rpc AUTO(rpc_close)

/* Each sets up `rpc` even if it fails. The first two read the one message into req->body. */
int rpc_open_call(struct rpc *rpc, struct request *req, size_t max_len, struct error *err);
int rpc_open_stream(struct rpc *rpc, struct request *req, struct error *err);
int rpc_open_client_stream(struct rpc *rpc, struct request *req, struct error *err);
void rpc_close(struct rpc *rpc);

/* Reads the client's next message into req->body. Returns 1, or 0 after the last. */
int rpc_receive(struct rpc *rpc, struct error *err);

/* Returns the buffer for a stream's messages, beginning the reply if need be. */
struct buf *rpc_out(struct request *req);

/* Adds a message to a stream, and releases it. */
void rpc_add(struct request *req, json_t *message);

/* Calls `step`, and sends what it has added, until it returns 0 or fails. If the sandbox is silent
 * for long, sends the message `keepalive` meanwhile. Then ends the stream. */
int rpc_relay(struct rpc *rpc, int (*step)(struct rpc *rpc, struct error *err),
              const char *keepalive, struct error *err);

int rpc_end_stream(struct request *req, struct error *err);

void rpc_refuse(struct request *req, const struct error *err);
