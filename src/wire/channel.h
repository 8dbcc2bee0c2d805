/* A stream socket that carries frames. The peer's leaving gives ERROR_CLOSED. */
#pragma once

#include "base/io.h"
#include "wire/frame.h"

struct channel {
    int fd;
    struct buf in;
    size_t taken;   /* how much of `in` has been handed out */
    struct buf out; /* begin frames here, then flush */
    size_t sent;
};

/* Takes ownership of the socket. */
#define CHANNEL(socket) ((struct channel){.fd = (socket), .in = BUF(2 * MIB), .out = BUF(16 * MIB)})
#define auto_channel AUTO(channel_close)

void channel_close(struct channel *channel);

#define CHANNEL_WINDOW MIB

/* Lets up to CHANNEL_WINDOW bytes that we send wait in the socket, if the host allows as many. By
 * default there is room for one chunk, so the two ends of a long transfer would take turns. */
void channel_widen(const struct channel *channel);

/* The next frame, which lasts until another is asked for. */
int channel_receive(struct channel *channel, struct frame *frame, struct wait wait,
                    struct error *err);

/* The same, for a reply: a FRAME_ERROR becomes a failure. */
int channel_reply(struct channel *channel, struct frame *frame, struct wait wait,
                  struct error *err);

/* Adds a FRAME_DATA to `out`, but copies only what the socket cannot take at once. A flush must
 * follow, and finds any failure. */
void channel_add_data(struct channel *channel, const char *bytes, size_t len);

int channel_flush(struct channel *channel, struct wait wait, struct error *err);

/* Ends an answer with FRAME_DONE or, given one, with the error, and sends what is left of it. */
void channel_finish(struct channel *channel, const struct error *error, struct wait wait);

/* For an event loop. These return 1 when done, and 0 where the ones above would wait. */
int channel_try_receive(struct channel *channel, struct frame *frame, struct error *err);
int channel_try_flush(struct channel *channel, struct error *err);
