/* Passes a request on to another server and its reply back, with both bodies streaming at once. If
 * the two agree on an upgrade, as for a WebSocket, it goes on carrying bare bytes. */
#pragma once

#include "http/exchange.h"

struct proxy_rules {
    const char *host; /* to send in place of the request's Host, or NULL */

    bool trusts_forwarded; /* or the request's X-Forwarded-Host and -Proto are replaced */

    /* Headers that belong to one connection are never passed on. These withhold more. */
    bool (*keeps_from_server)(const struct http_header *header, const void *context);
    bool (*keeps_from_client)(const struct http_header *header, const void *context);
    const void *context;
};

/* `server` is a socket for this request alone. Its failing to answer properly is ERROR_CLOSED. */
int http_proxy(struct http_exchange *http, int server, const struct proxy_rules *rules,
               struct error *err);
