/* A connected socket that HTTP runs over. The peer's leaving gives ERROR_CLOSED. */
#pragma once

#include "base/io.h"
#include "base/source.h"

struct ssl_ctx_st;

struct transport {
    int fd;
    struct ssl_st *tls; /* or NULL */
};

#define TRANSPORT(socket) ((struct transport){.fd = (socket)})
#define auto_transport AUTO(transport_close)

void transport_close(struct transport *transport);

/* Sets what every TLS connection here needs, whichever end it is. */
void transport_configure_tls(struct ssl_ctx_st *context);

/* After a TLS call has given `result`: waits for what it needs to be tried again, or fails. */
int transport_await_tls(struct transport *transport, int result, struct wait wait,
                        struct error *err);

/* Returns how many bytes it read, which is 0 only at the end of the stream. */
ssize_t transport_read(struct transport *transport, char *out, size_t size, struct wait wait,
                       struct error *err);

/* Sends all the pieces, of which there are at most 4. It fails if the peer takes nothing for
 * `patience_ms`. */
int transport_write(struct transport *transport, const struct span *pieces, size_t count,
                    int64_t patience_ms, struct error *err);

/* Sends what it can without waiting, and returns how much. If that is 0, the next call must offer
 * the same bytes. */
ssize_t transport_try_write(struct transport *transport, struct span bytes, struct error *err);

/* Says that nothing more will be sent, and discards what the peer still sends for a moment. Closing
 * on unread bytes would reset the connection, and the peer might never see its reply. */
void transport_linger(struct transport *transport);
