/* What MCP calls a transport: it carries messages to one server, for any number of threads.
 *
 * Throughout this folder, the kind of an error says whose fault it is: ERROR_UNAUTHENTICATED is
 * that of the credentials, and ERROR_INVALID that of what the server answered. */
#pragma once

#include "tools/upstream/entry.h"
#include "tools/upstream/upstream.h"

#define MESSAGE_MAX (16 * MIB)
#define MODERN_VERSION "2026-07-28"

struct exchange {
    json_t *message;
    const char *version;  /* of the protocol, or NULL until one is agreed */
    const json_t *schema; /* of a tool's arguments, or NULL */
    struct wait wait;
    struct allowance allowance;

    json_t *response;    /* to a request. The caller releases it */
    size_t footprint;    /* of that, for a carrier that charges for it late */
    bool may_have_acted; /* after a failure */
};

/* The first member of whatever implements it. */
struct carrier {
    /* Waits for the response, if the message is a request. */
    int (*exchange)(struct carrier *carrier, struct exchange *exchange, struct error *err);

    /* When no exchange is left. It returns at once, and the carrier frees itself. */
    void (*close)(struct carrier *carrier);

    atomic_bool is_broken;     /* so another must be opened */
    atomic_bool tools_changed; /* the server has said so */
};

struct carrier *carrier_open_http(struct entry *entry, struct error *err);
struct carrier *carrier_open_stdio(struct entry *entry, int64_t tenant, struct wait wait,
                                   struct error *err);

/* For when the gateway stops. */
void carriers_kill_processes(void);

int carrier_charge(const struct exchange *exchange, size_t bytes, struct error *err);

/* Deals with a request or a notification from the server. Returns the reply to send, or NULL. */
json_t *carrier_hear(struct carrier *carrier, const json_t *message);

/* Fails, for a message that json_read_any does not take. Its own error might quote a credential. */
int carrier_unreadable(struct error *err);
