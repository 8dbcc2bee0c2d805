/* One request to the server, and the reply to it. */
#pragma once

#include "http/reader.h"

#define HTTP_PATIENCE_MS 60000
#define HTTP_LENGTH_UNKNOWN (-1)

struct http_exchange {
    struct source body; /* of the request */
    struct http_reader *request;
    const char *method;
    int64_t patience_ms; /* how long the client may send nothing, or take nothing */
    bool continued;      /* the client has been told to send its body */
    bool stalled;        /* and has stopped sending it */

    struct buf out; /* the reply's body: append here, then flush or end */
    struct buf headers;
    struct buf head; /* what is to be sent ahead of `out` */
    bool begun;
    int status; /* once it is */
    bool chunked;
    bool bodiless;
    bool ended; /* if a handler returns without this, the connection is dropped */
    bool closing;
};

#define auto_exchange AUTO(http_exchange_free)

struct http_exchange http_exchange_new(struct http_reader *request);
void http_exchange_free(struct http_exchange *http);

/* A header of the request, or NULL. */
const char *http_header(const struct http_exchange *http, const char *name);

/* Whether the request's Content-Type is this one, whatever its parameters. */
bool http_has_type(const struct http_exchange *http, const char *type);

/* Tells a client that is waiting for leave to send its body. Reading `body` does this too. */
int http_invite_body(struct http_exchange *http, struct error *err);

/* A wait that ends after `ms`, which may be NEVER, or when the client leaves. */
struct wait http_wait(const struct http_exchange *http, int64_t ms);

/* Call these before the reply is begun. A value cannot break out of its line. */
void http_add_header(struct http_exchange *http, const char *name, const char *format, ...)
    PRINTF(3, 4);

/* Sends nothing yet. `type` may be NULL. */
void http_begin(struct http_exchange *http, int status, const char *type, int64_t length);
int http_flush(struct http_exchange *http, struct error *err);
int http_end(struct http_exchange *http, struct error *err);

/* Sends `piece` from where it is, when there is nothing in `out`. */
int http_send(struct http_exchange *http, struct span piece, struct error *err);

/* Sends a whole reply, whose body is in `out`. A client that has gone is no failure. */
void http_reply(struct http_exchange *http, int status, const char *type);
