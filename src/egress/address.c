#include "egress/address.h"

#include "base/text.h"

#include <arpa/inet.h>

#define V4_AT 12
#define V4(a, b, c, d, bits)                                                                       \
    {                                                                                              \
        {{[10] = 0xff, 0xff, a, b, c, d}}, 96 + (bits)                                             \
    }

static const struct range all_v4 = V4(0, 0, 0, 0, 0);

/* The first that contains an address decides. */
static const struct {
    struct range range;
    const char *use;
} uses[] = {
    {V4(169, 254, 169, 254, 32), "a metadata address"},
    {V4(168, 63, 129, 16, 32), "a metadata address"},   /* Azure's */
    {V4(100, 100, 100, 200, 32), "a metadata address"}, /* Alibaba's */
    {V4(192, 0, 0, 192, 32), "a metadata address"},     /* Oracle's */
    {V4(0, 0, 0, 0, 8), "a loopback address"},          /* to connect(), 0.0.0.0 is this host */
    {V4(127, 0, 0, 0, 8), "a loopback address"},
    {V4(10, 0, 0, 0, 8), "a private address"},
    {V4(100, 64, 0, 0, 10), "a private address"},
    {V4(172, 16, 0, 0, 12), "a private address"},
    {V4(192, 168, 0, 0, 16), "a private address"},
    {V4(169, 254, 0, 0, 16), "a link-local address"},
    {V4(192, 0, 0, 0, 24), "a reserved address"},
    {V4(224, 0, 0, 0, 3), "a reserved address"},
    {V4(0, 0, 0, 0, 0), NULL},
    {{{{0}}, 127}, "a loopback address"},
    {{{{0xfc}}, 7}, "a private address"},
    {{{{0xfe, 0x80}}, 10}, "a link-local address"},
    {{{{0x20, 0x01}}, 32}, "a reserved address"}, /* Teredo */
    {{{{0x20}}, 3}, NULL},
    {{{{0}}, 0}, "a reserved address"},
};

static const struct {
    struct range range;
    size_t v4_at;
} translations[] = {
    {{{{0x00, 0x64, 0xff, 0x9b}}, 96}, V4_AT}, /* NAT64 */
    {{{{0x20, 0x02}}, 16}, 2},                 /* 6to4 */
};

struct address address_from_v4(uint32_t number)
{
    struct address address = all_v4.first;
    memcpy(address.bytes + V4_AT, &(uint32_t){htonl(number)}, 4);
    return address;
}

bool address_is_v4(const struct address *address)
{
    return range_contains(&all_v4, address);
}

static uint32_t v4_at(const struct address *address, size_t offset)
{
    uint32_t number;
    memcpy(&number, address->bytes + offset, sizeof number);
    return ntohl(number);
}

uint32_t address_to_v4(const struct address *address)
{
    return v4_at(address, V4_AT);
}

struct address address_from_socket(const struct sockaddr *given)
{
    if (given->sa_family == AF_INET)
        return address_from_v4(ntohl(((const struct sockaddr_in *)given)->sin_addr.s_addr));
    struct address address;
    memcpy(address.bytes, &((const struct sockaddr_in6 *)given)->sin6_addr, sizeof address.bytes);
    return address;
}

union socket_address address_to_socket(const struct address *address, int port)
{
    union socket_address made = {
        .v6 = {.sin6_family = AF_INET6, .sin6_port = htons((uint16_t)port)}};
    if (address_is_v4(address)) {
        made.v4.sin_family = AF_INET;
        made.v4.sin_addr.s_addr = htonl(address_to_v4(address));
    } else {
        memcpy(&made.v6.sin6_addr, address->bytes, sizeof address->bytes);
    }
    return made;
}

bool address_equal(const struct address *a, const struct address *b)
{
    return memcmp(a->bytes, b->bytes, sizeof a->bytes) == 0;
}

struct address_text address_format(const struct address *address)
{
    struct address_text out;
    bool v4 = address_is_v4(address);
    inet_ntop(v4 ? AF_INET : AF_INET6, address->bytes + (v4 ? V4_AT : 0), out.text,
              sizeof out.text);
    return out;
}

bool range_parse(const char *text, struct range *range)
{
    char copy[INET6_ADDRSTRLEN + 4], *suffix = copy;
    if (!text_format(copy, sizeof copy, "%s", text))
        return false;
    strsep(&suffix, "/");

    *range = all_v4;
    bool v4 = inet_pton(AF_INET, copy, range->first.bytes + V4_AT) == 1;
    int64_t most = v4 ? 32 : 128, bits = most;
    if ((!v4 && inet_pton(AF_INET6, copy, range->first.bytes) != 1) ||
        (suffix && !text_to_int(suffix, 0, most, &bits)))
        return false;
    range->bits = (int)(128 - most + bits);
    return true;
}

bool range_contains(const struct range *range, const struct address *address)
{
    size_t whole = (size_t)range->bits / 8;
    int rest = range->bits % 8;
    return memcmp(range->first.bytes, address->bytes, whole) == 0 &&
           (rest == 0 || (range->first.bytes[whole] ^ address->bytes[whole]) >> (8 - rest) == 0);
}

const char *address_special_use(const struct address *address)
{
    struct address meant = *address;
    for (size_t i = 0; i < COUNT(translations); i++)
        if (range_contains(&translations[i].range, address))
            meant = address_from_v4(v4_at(address, translations[i].v4_at));

    size_t i = 0;
    while (!range_contains(&uses[i].range, &meant))
        i++;
    return uses[i].use;
}
