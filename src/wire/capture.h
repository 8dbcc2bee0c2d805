/* How a sandbox's outbound traffic reaches the gateway.
 *
 * A sandbox has only a loopback interface, on which every IPv4 address is local. The warden hands
 * the gateway three sockets in that network namespace, and steers to them whatever is addressed to
 * anywhere but the sandbox itself. Running sandboxes outlive upgrades, so the numbers never change.
 */
#pragma once

#include "base/util.h"

#define CAPTURE_RESOLVER 0xc0000001U /* 192.0.0.1, which templates name in resolv.conf */
#define CAPTURE_RESOLVER_TEXT "192.0.0.1"
#define CAPTURE_OWN_ADDRESS 0xc0000002U /* 192.0.0.2 */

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
