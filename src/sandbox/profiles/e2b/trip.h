/* HTTP requests to the service. No redirect is followed, as each carries a key or a token. Every
 * failure to get an answer is ERROR_UNAVAILABLE. */
#pragma once

#include "egress/dial.h"
#include "http/reader.h"

struct endpoint {
    struct destination to;
    bool is_secure;
    char host[300];
    char prefix[300]; /* of every path */
};

/* The error does not quote the URL. */
int endpoint_read(const char *url, struct endpoint *endpoint, struct error *err);

struct trip_request {
    const char *method;
    const char *path;
    const char *headers; /* lines that end in CRLF */
    struct span body[3];
    int64_t timeout_ms;
};

struct trip {
    struct transport transport;
    struct http_reader reply;
    int status;
    struct buf body;
    int caller; /* a socket whose hanging up ends the wait for an answer, or -1 */
};

#define TRIP ((struct trip){.transport = TRANSPORT(-1), .body = BUF(16 * MIB), .caller = -1})
#define auto_trip AUTO(trip_close)

/* Reads the whole reply, or the head of a 101. A trip that is used again keeps its connection if it
 * can, so it must be for the same endpoint and a request that is safe to send twice. */
int trip_make(struct trip *trip, const struct endpoint *endpoint,
              const struct trip_request *request, struct error *err);

void trip_close(struct trip *trip);
