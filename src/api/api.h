/* hutch's HTTP interface. */
#pragma once

#include "http/exchange.h"
#include "sandbox/sandbox.h"

struct ucan_settings {
    json_t *trusted; /* an array of DIDs. With none, UCAN is off */
    int64_t max_tenants;
    char ixo_indexer[300]; /* a URL, or empty */
    const char *proxy;     /* on the way to that: a URL, or empty */
};

enum logged_requests {
    LOG_FAILED_REQUESTS,
    LOG_ALL_REQUESTS,
    LOG_NO_REQUESTS,
};

struct api_settings {
    struct sandbox_limits defaults;
    struct sandbox_limits caps;
    int64_t default_lifetime_s;
    int64_t max_lifetime_s;
    int64_t default_volume_mb;
    int64_t max_volume_mb;
    size_t max_connections;
    bool behind_proxy;   /* whose X-Forwarded- headers can be believed */
    char domain[256];    /* that previews are under, perhaps with a port; or empty */
    json_t *mcp_origins; /* an array, or NULL */
    char url[300];       /* that links start with */
    struct ucan_settings ucan;
    int64_t logged_requests;
    json_t *metrics_tenants; /* an array, or NULL */
};

/* `settings` must last for good. */
void api_prepare(const struct api_settings *settings);

void api_handle(struct http_exchange *http);

/* If no request has been under way since then, on the steady clock, takes no more. */
bool api_close_if_quiet(int64_t since_ms);
