/* A connection to a server, as a rule hutch's. It carries one exchange at a time, for one thread at
 * a time.
 *
 * A reply is read only as fast as it is taken, so a stream of any length needs little memory. */
#pragma once

#include <stdint.h>

#include "base/source.h"
#include "client/credentials.h"

struct client;

struct client_request {
    const char *method;
    const char *path;           /* with its query, escaped */
    const char *const *headers; /* "Name: value" lines, ending with NULL. May be NULL */
    const char *content_type;   /* NULL when there is no body */
    const struct buf *body;
    struct source *stream; /* in place of `body`: it is read only as fast as it is sent */
    int64_t stream_len;
    int64_t timeout_ms; /* for the whole exchange: 0 for the usual, or NEVER */
    int silence_s;      /* it fails if nothing comes or goes for this long, unless that is 0 */
    bool keyless;
};

struct client *client_open(const struct credentials *credentials, struct error *err);

/* To some other service. Its requests carry no key but what is in their own headers. */
struct client *client_open_other(const struct address *server, struct error *err);

/* Another connection to the same server, which the same thing interrupts. */
struct client *client_clone(const struct client *client, struct error *err);

void client_close(struct client *client);
DEFINE_RELEASE(client_release, struct client *, client_close)
#define auto_client AUTO(client_release)

/* Once `fd` is readable, an exchange has `grace_ms` left before it fails with ERROR_CANCELED. */
void client_interrupt_on(struct client *client, int fd, int grace_ms);

/* Drops any earlier exchange, sends a request and returns the reply's status. */
int client_begin(struct client *client, const struct client_request *request, struct error *err);

/* A header of the reply, or NULL. It is valid until the next call on the client. */
const char *client_header(struct client *client, const char *name);

/* These return the next `len` bytes of the reply's body, and all that is left of it. The bytes
 * are valid until the next call on the client. */
const char *client_take(struct client *client, size_t len, struct error *err);
const char *client_take_rest(struct client *client, size_t *len, struct error *err);

/* The same, a piece at a time as it comes. */
struct source *client_body(struct client *client);
