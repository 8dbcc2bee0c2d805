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

int http_read_head(struct http_reader *reader, struct wait wait, struct error *err);

/* As source_read. */
int http_read_body(struct http_reader *reader, struct span *piece, struct wait wait,
                   struct error *err);

/* The first header of that name, in any case, or NULL. */
const char *http_find_header(const struct http_reader *reader, const char *name);
