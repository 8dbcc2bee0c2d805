/* A connection from the gateway, for as long as pid 1 is the one answering it. */
#pragma once

#include <sys/queue.h>

#include "wire/channel.h"

#define CLIENT_GULP (64 * KIB) /* the largest appetite */

struct command;

enum client_state {
    CLIENT_NEW,       /* its request has not come yet */
    CLIENT_LISTENING, /* to the command's output */
    CLIENT_FEEDING,   /* the command's input */
    CLIENT_KILLING,   /* and waiting for the command's processes to be gone */
    CLIENT_LEAVING,   /* once its answer has been sent */
    CLIENT_DRAINING,  /* a roomy one, whose socket may be full of output until it hangs up */
};

struct client {
    struct channel channel;
    enum client_state state;
    struct command
        *command; /* while listening, feeding or killing, which keeps it from being freed */
    struct field unwritten; /* FEEDING: the rest of the last frame */
    int64_t give_up_at;     /* KILLING */
    bool is_roomy;          /* LISTENING, and from then on: see client_appetite */
    bool is_narrowed;
    LIST_ENTRY(client) among_all;
    LIST_ENTRY(client) among_followers;
};

/* Takes the client on, until client_finish. */
void client_follow(struct client *client, struct command *command, enum client_state state);

/* How many bytes of output it may be given at once. What a client has not read counts against the
 * guest's own memory, so only so many get large buffers. The rest are slower until one is free. */
size_t client_appetite(struct client *client);

/* Closes its connection and frees it. */
void client_free(struct client *client);

/* Lets the client go once what has been written to it is sent. */
void client_release(struct client *client);

/* The same, after FRAME_DONE or, given one, the error. */
void client_finish(struct client *client, const struct error *error);
