/* Serving a file's contents. */
#pragma once

#include "http/exchange.h"

/* Reads a request for one range of bytes, where a negative offset counts from the end. Returns
 * false for any other, which is then to be answered in full (RFC 9110, 14.2). */
bool content_read_range(const struct http_exchange *http, int64_t *offset, int64_t *length);

/* Begins a reply whose body a sandbox wrote. A browser will show it, but run nothing in it. */
void content_begin_untrusted(struct http_exchange *http, int status, const char *path,
                             int64_t length);

/* The same, for a browser to save. */
void content_begin_download(struct http_exchange *http, const char *path, int64_t length);

/* Sends all of a source as the body, and ends the reply. */
int content_send(struct http_exchange *http, struct source *contents, struct error *err);
