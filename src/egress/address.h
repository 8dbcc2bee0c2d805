/* IP addresses, ranges of them, and which are not on the public internet. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

/* One of IPv4 is held as ::ffff:a.b.c.d, so it has only one spelling. */
struct address {
    uint8_t bytes[16];
};

struct range {
    struct address first;
    int bits; /* of the 128 */
};

struct address_text {
    char text[INET6_ADDRSTRLEN];
};

union socket_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* IPv4 numbers here are in the host's byte order. */
struct address address_from_v4(uint32_t number);
bool address_is_v4(const struct address *address);
uint32_t address_to_v4(const struct address *address);

struct address address_from_socket(const struct sockaddr *given);
union socket_address address_to_socket(const struct address *address, int port);

bool address_equal(const struct address *a, const struct address *b);
struct address_text address_format(const struct address *address);

/* An address in its usual form, perhaps with "/bits" after it. */
bool range_parse(const char *text, struct range *range);
bool range_contains(const struct range *range, const struct address *address);

/* What it is, as in "a loopback address", or NULL if it is public. An IPv6 address that a
 * translator or a tunnel would turn into one of IPv4 counts as that one. */
const char *address_special_use(const struct address *address);
