/* How a sandbox's outbound traffic reaches the gateway.
 *
 * A sandbox has only a loopback interface, on which every IPv4 address is local. The warden hands
 * the gateway three sockets in that network namespace, and steers to them whatever is addressed to
 * anywhere but the sandbox itself. Running sandboxes outlive upgrades, so none of the numbers here
 * ever changes. */
#pragma once

#include "base/io.h"

#define CAPTURE_RESOLVER 0xc0000001U /* 192.0.0.1, which templates name in resolv.conf */
#define CAPTURE_RESOLVER_TEXT "192.0.0.1"
#define CAPTURE_OWN_ADDRESS 0xc0000002U /* 192.0.0.2 */

/* Where the listener and the socket for queries are bound, at CAPTURE_RESOLVER. It is above the
 * ports that the kernel hands out. */
#define CAPTURE_PORT 61999

enum capture_socket {
    /* Raw IP. It reads each TCP connection's SYN, and writes any packet. */
    CAPTURE_TAP,
    /* Accepts a connection only once its SYN has been written back through the tap. So connect()
     * in the sandbox waits for the real server, and is refused when that or the policy refuses. */
    CAPTURE_LISTENER,
    /* Reads UDP for port 53 of any address. */
    CAPTURE_QUERIES,
    CAPTURE_SOCKET_COUNT,
};

struct capture {
    int sockets[CAPTURE_SOCKET_COUNT];
};

#define NO_CAPTURE ((struct capture){{-1, -1, -1}})

static inline void capture_close(struct capture *capture)
{
    for (size_t i = 0; i < CAPTURE_SOCKET_COUNT; i++)
        fd_close(&capture->sockets[i]);
}

/* These two act on the caller's network namespace, which must be a sandbox's, and take
 * CAP_NET_ADMIN and CAP_NET_RAW. The caller is soon to exit: closing a netfilter socket can take
 * 10 ms, so the first leaves one open. */
int capture_steer(struct error *err);
int capture_open(struct capture *capture, struct error *err);

/* The sockets go ahead of any frame. If a frame comes instead, the capture stays as it was. */
int capture_send(const struct capture *capture, int socket, struct error *err);
int capture_receive(struct capture *capture, int socket, struct wait wait, struct error *err);
