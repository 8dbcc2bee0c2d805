/* HTTP requests to an address that the operator has chosen, which may therefore be a private one.
 * No redirect is followed, and no request is sent twice. */
#pragma once

#include "http/reader.h"

#include <pthread.h>

#define POOL_SIZE 8
#define HEADER_NAME_CHARACTERS TEXT_LOWER TEXT_UPPER TEXT_DIGITS "!#$%&'*+-.^_`|~"

struct url {
    bool is_secure;
    char host[256];      /* with no brackets */
    char authority[272]; /* host:port. Errors show only this, as the rest may hold a credential */
    char *head;          /* what follows the method, to the end of the Host header */
};

int url_read(const char *text, struct url *url, struct error *err);
void url_free(struct url *url);

/* Whether the operator may add this header. */
int post_check_header(const char *name, const char *value, struct error *err);

/* Connections to one URL that may be used again. */
struct pool {
    const struct url *url;
    pthread_mutex_t lock;
    struct connection *idle[POOL_SIZE];
    size_t count;
};

#define POOL(to) ((struct pool){to, .lock = PTHREAD_MUTEX_INITIALIZER})
#define auto_pool AUTO(pool_free)
void pool_free(struct pool *pool);

struct post {
    struct source reply; /* its body */
    struct pool *pool;
    struct wait wait;
    struct connection *connection;
    bool was_sent;
    int status;
};

#define POST(from, until) ((struct post){.pool = (from), .wait = (until)})
#define auto_post AUTO(post_close)

/* Reads the head of the reply too. `headers` are lines that end in CRLF. */
int post_send(struct post *post, const char *method, const char *headers, struct span body,
              struct error *err);

/* Of the reply, or NULL. */
const char *post_header(const struct post *post, const char *name);

/* Says that the reply holds nothing more of interest, so the connection may serve another. */
void post_finish(struct post *post);

/* Hangs up, unless it was finished. */
void post_close(struct post *post);
