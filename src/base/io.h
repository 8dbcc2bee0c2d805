/* Waiting on sockets, and passing descriptors over them. */
#pragma once

#include <poll.h>

#include "base/clock.h"
#include "base/error.h"

/* What ends a wait early. */
struct wait {
    int64_t deadline; /* on the steady clock: passing it gives ERROR_TIMEOUT */
    int caller;       /* a socket whose hanging up gives ERROR_CANCELED, or -1 */
};

#define WAIT_FOREVER ((struct wait){.deadline = NEVER, .caller = -1})
#define WAIT_MS(ms) ((struct wait){.deadline = clock_steady_ms() + (ms), .caller = -1})

/* Waits until `fd` has one of the poll() `events`, or has failed or hung up. */
int io_wait(int fd, short events, struct wait wait, struct error *err);

/* Whether `fd` has one of them already. */
bool io_ready(int fd, short events);

/* Sends a descriptor as a message of its own. Fails with errno. */
int io_send_fd(int socket, int fd, int flags);

/* Receives one. Fails with errno: EPIPE once the sender has gone, EBADMSG if it sent none,
 * EMFILE if there was no room for it. After the last two, the next may come. */
int io_receive_fd(int socket);

/* Whether what waits to be read from a socket comes with one. */
bool io_has_fd(int socket);

/* Has a TCP socket send at once, and find out if its peer vanishes without a word. */
void io_tune_tcp(int socket);

/* Closes every descriptor above standard error but those in `keep`, where -1 means none. */
void io_close_others(const int *keep, size_t count);
