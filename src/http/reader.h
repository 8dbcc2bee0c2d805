/* Reads HTTP/1.1 messages from a transport: first a head, then its body piece by piece. */
#pragma once

#include <llhttp.h>

#include "http/transport.h"

#define HTTP_HEAD_MAX (64 * KIB)
#define HTTP_HEADERS_MAX 200

struct http_header {
    const char *name;
    const char *value;
};

struct http_reader {
    llhttp_t parser; /* has the method, the status and the version */
    struct transport *transport;
    struct buf in;
    size_t parsed; /* how much of `in` */

    /* The message being read. These last until the next head. */
    char *target;
    struct http_header headers[HTTP_HEADERS_MAX];
    size_t header_count;
    int64_t length; /* of the body, or -1 if that is not known ahead */
    bool keep_alive;
    bool complete;
    bool
        answers_head; /* the caller sets this for a reply to HEAD, which has a length and no body */
    bool bare;

    struct buf head; /* the target, then each name and value, with a NUL after each */
    size_t head_size;
    bool head_complete;
    char *piece;
    size_t piece_len;
};

#define auto_reader AUTO(http_reader_free)

void http_reader_init(struct http_reader *reader, struct transport *transport, llhttp_type_t type);
void http_reader_free(struct http_reader *reader);

/* Waits for the first byte of another message. Returns 0 if the peer closes instead. */
int http_await_message(struct http_reader *reader, struct wait wait, struct error *err);

/* Forgets the last message. A new reader need not be told. */
void http_expect_message(struct http_reader *reader);

/* This and the next can be called again after ERROR_TIMEOUT. */
int http_read_head(struct http_reader *reader, struct wait wait, struct error *err);

/* As source_read. */
int http_read_body(struct http_reader *reader, struct span *piece, struct wait wait,
                   struct error *err);

/* After an upgrade: from now on, the body is all that the peer sends. */
void http_read_bare(struct http_reader *reader);

/* The first header of that name, in any case, or NULL. */
const char *http_find_header(const struct http_reader *reader, const char *name);
