/* hutch's HTTP interface. */
#pragma once

#include "http/exchange.h"
#include "sandbox/sandbox.h"

struct api_settings {
    struct sandbox_limits defaults;
    struct sandbox_limits caps;
    int64_t default_lifetime_s;
    int64_t max_lifetime_s;
    int64_t default_volume_mb;
    int64_t max_volume_mb;
    size_t max_connections;
    bool behind_proxy; /* whose X-Forwarded- headers can be believed */
    char domain[256];  /* that previews are under, perhaps with a port; or empty */
    char url[300];     /* that links start with */
};

/* `settings` must last for good. */
void api_prepare(const struct api_settings *settings);

void api_handle(struct http_exchange *http);
