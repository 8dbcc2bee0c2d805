/* HTTP requests that the gateway makes for a tenant. Each hop of a redirect is dialled afresh, and
 * so checked as the first was. */
#pragma once

#include "egress/dial.h"
#include "http/reader.h"

struct fetch_request {
    int64_t tenant;
    const struct policy *policy; /* or NULL */
    const char *url;
    const char *headers;       /* lines that end in CRLF, or NULL */
    const char *authorization; /* a value that goes only to the URL's own origin, or NULL */
    bool needs_tls;            /* at every hop, but for an address that the operator has opened */
    struct wait wait;          /* until the head of the last reply */
};

struct fetch {
    struct source body;
    struct transport transport;
    struct http_reader reply;
    int status;
    bool was_sent_elsewhere; /* by a redirect to another origin */
    struct buf url;          /* after any redirects */
    struct destination to;   /* of the last hop that was tried */
    struct wait wait;        /* on the body, which also may not stall for long */
};

#define FETCH ((struct fetch){.transport = TRANSPORT(-1), .url = BUF(16 * KIB)})
#define auto_fetch AUTO(fetch_close)

/* Sends a GET, and reads the head of the reply. `fetch` starts as FETCH, and can be used again. */
int fetch_open(struct fetch *fetch, const struct fetch_request *request, struct error *err);

void fetch_close(struct fetch *fetch);

/* Where a URL leads. It keeps the tenant that `to` has. */
int fetch_read_destination(const char *url, struct destination *to, struct error *err);
