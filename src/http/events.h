/* Reads a stream of server-sent events. */
#pragma once

#include "base/source.h"

struct events {
    struct source *stream;
    struct buf data;   /* of the event that was last read */
    char last_id[256]; /* or empty */
    int64_t retry_ms;  /* how long the server wants a client to wait before it resumes */

    struct span unread;
    struct buf line;
    bool after_return;
};

#define EVENTS(source, max_len)                                                                    \
    ((struct events){source, BUF(max_len), .retry_ms = 1000, .line = BUF(max_len)})
#define auto_events AUTO(events_free)
void events_free(struct events *events);

/* Returns 1 at an event that has data, or 0 at the end of the stream. After anything but 1, it can
 * go on with a new stream from the same source. */
int events_next(struct events *events, struct error *err);
