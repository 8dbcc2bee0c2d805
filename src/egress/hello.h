/* Reads a TLS ClientHello, with OpenSSL's own parser, and answers nothing. */
#pragma once

#include "base/source.h"
#include "egress/domain.h"

struct hello {
    char name[DOMAIN_SIZE]; /* empty if it asks for none */
    bool speaks_http1;      /* it offers that, or names no protocol */
};

enum hello_state {
    HELLO_PARTIAL,
    HELLO_WHOLE,
    HELLO_MALFORMED,
};

/* `bytes` is all that the client has sent so far. `hello` is filled in only if it is whole. */
enum hello_state hello_read(struct span bytes, struct hello *hello);
