/* Accepts connections, and gives each a thread in which its requests are handled one by one. */
#pragma once

#include "http/exchange.h"

struct http_server {
    int listener;
    size_t max_connections;
    void (*handle)(struct http_exchange *http);
};

/* `address` is HOST:PORT or [IPV6]:PORT, where port 0 means any that is free. Returns the socket,
 * and appends the HOST:PORT at which a client on this machine reaches it. */
int http_listen(const char *address, struct buf *reached_at, struct error *err);

/* Until a handler calls this, its connection may be closed to make room for another. So strangers,
 * however slow, cannot keep out a client that has shown who it is. */
int http_keep_connection(struct http_exchange *http, struct error *err);

/* Serves in the background until the process exits. */
int http_serve(const struct http_server *server, struct error *err);
