/* Passes a request on to another server and its reply back, with both bodies streaming at once. If
 * the two agree on an upgrade, as for a WebSocket, it goes on carrying bare bytes. */
#pragma once

#include "http/exchange.h"

struct proxy_rules {
    const char *host; /* to send in place of the request's Host, or NULL */

    bool trusts_forwarded; /* or the request's X-Forwarded-Host and -Proto are replaced */

    /* The server sees no X-Forwarded- headers of ours, and its connection lasts as long as the
     * client's does. Without TLS, the client may half-close. */
    bool is_transparent;
    const char *added; /* lines for the request, or NULL */

    /* Headers that belong to one connection are never passed on. These withhold more, and the
     * second may be NULL. */
    bool (*keeps_from_server)(const struct http_header *header, const void *context);
    bool (*keeps_from_client)(const struct http_header *header, const void *context);
    const void *context;
};

bool http_is_for_one_hop(const char *header);

/* The server's failing to answer properly is ERROR_CLOSED. */
int http_proxy(struct http_exchange *http, struct transport *server,
               const struct proxy_rules *rules, struct error *err);
