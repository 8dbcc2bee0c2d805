/* The few IPv4 packets that the gateway reads from a sandbox's tap, and writes to it. */
#pragma once

#include "base/source.h"

#include <netinet/in.h>
#include <stdbool.h>

/* The first packet of a TCP connection, less any data. */
struct syn {
    struct sockaddr_in from, to;
    uint32_t sequence;
    uint8_t header[60]; /* of TCP, with its options */
    size_t header_len;
};

bool packet_read_syn(const void *packet, size_t len, struct syn *syn);

/* A packet that is lost is one that the sandbox asks for again, so these cannot fail. */
void packet_approve(int tap, const struct syn *syn);
void packet_refuse(int tap, const struct syn *syn);
void packet_send_udp(int tap, const struct sockaddr_in *from, const struct sockaddr_in *to,
                     struct span payload);
