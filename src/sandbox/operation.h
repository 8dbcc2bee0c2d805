/* One request to a sandbox's guest, over a connection of its own. */
#pragma once

#include "sandbox/tether.h"
#include "wire/channel.h"
#include "wire/guest.h"

struct operation {
    struct sandbox *box; /* the caller's reference must outlast it */
    const char *user;    /* in the sandbox; NULL is its default */
    struct wait wait;    /* for each step, and the caller may move it between them */
    const char *root;    /* that its paths are confined to, or NULL */
    struct channel guest;
    struct tether tether;
    unsigned frames_read;
    int64_t started_pid; /* of the command that it started, whose end goes in the log */
};

#define OPERATION(sandbox, user_name, first_wait)                                                  \
    ((struct operation){sandbox, user_name, first_wait, .guest = CHANNEL(-1)})
#define auto_operation AUTO(operation_close)

void operation_close(struct operation *op);

/* For a user whom a client has named. Fails if the profile has only one, and this is not it. */
int operation_check_user(const struct operation *op, struct error *err);

/* The rest is for this folder. A guest is not trusted, so each caller checks what it is sent. */

/* Drops any earlier request, and begins another. */
struct frame_writer operation_begin(struct operation *op, enum guest_frame type);

/* The same, for a request about a path. */
struct frame_writer operation_begin_at(struct operation *op, enum guest_frame type,
                                       const char *path);

/* Sends what has been written, connecting first if need be. */
int operation_send(struct operation *op, struct error *err);

/* Sends too. Returns 1 at a frame, and 0 at FRAME_DONE. */
int operation_next(struct operation *op, struct frame *frame, struct error *err);

/* The same, where only one type of frame will do. */
int operation_expect(struct operation *op, int type, struct frame *frame, struct error *err);

/* For a request that is answered by FRAME_DONE alone. */
int operation_complete(struct operation *op, struct error *err);

int operation_unexpected(struct error *err);
