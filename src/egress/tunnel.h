/* Connections through a proxy, by HTTP's CONNECT or by SOCKS5. libcurl does the talking. */
#pragma once

#include "base/io.h"
#include "egress/policy.h"

int tunnel_check_url(const char *proxy_url, struct error *err);

/* Each returns a socket that leads to `target`, which is like example.com:443. */
int tunnel_open(const char *proxy_url, const char *target, struct wait wait, struct error *err);
int tunnel_open_over(int to_proxy, const struct socks *socks, const char *target, struct wait wait,
                     struct error *err);
