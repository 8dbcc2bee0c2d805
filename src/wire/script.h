/* What the gateway and a JavaScript worker say to each other.
 *
 * The gateway passes hutch-js a socket for each worker that it wants, and the worker sends its
 * pidfd on that. The rest is messages, each with a JSON value or with none. The two programs start
 * and end together, so nothing here has a version. */
#pragma once

#include "base/source.h"
#include "wire/frame.h"

#define SCRIPT_CONTROL_FD 3

#define SCRIPT_SENT_MAX (8 * MIB) /* a value from a worker */
#define SCRIPT_GIVEN_MAX (32 * MIB)

/* src/js/bridge.js has the same numbers. */
enum script_message {
    /* To the worker. */
    SCRIPT_RUN = 16, /* {job, source, ...} */
    SCRIPT_ANSWER,   /* to the call that has this id */
    SCRIPT_REFUSAL,  /* the same, with a sentence for it to throw */

    /* From it. */
    SCRIPT_CALL,    /* with a new id: {path, args?} */
    SCRIPT_LOG,     /* a line */
    SCRIPT_OUTPUT,  /* an item */
    SCRIPT_RESULT,  /* this or the next is its last */
    SCRIPT_FAILURE, /* {kind, message} */
    SCRIPT_STARVED, /* it has been refused memory, which may be why it fails or dies */
    SCRIPT_WARNING, /* a sentence about a likely mistake */
};

/* Appends a message, as one frame or as several. */
void script_put(struct buf *out, enum script_message type, int64_t id, struct span value);

/* Adds a frame's part of the value to `value`. Returns whether that completes a message, whose type
 * is the frame's. */
bool script_take(const struct frame *frame, struct buf *value, int64_t *id);
