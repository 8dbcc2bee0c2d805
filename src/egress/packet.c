#include "egress/packet.h"

#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <stddef.h>
#include <string.h>

bool packet_read_syn(const void *packet, size_t len, struct syn *syn)
{
    struct iphdr ip;
    struct tcphdr tcp;
    if (len < sizeof ip)
        return false;
    memcpy(&ip, packet, sizeof ip);
    size_t tcp_at = 4 * (size_t)ip.ihl;
    if (tcp_at < sizeof ip || len < tcp_at + sizeof tcp)
        return false;
    memcpy(&tcp, (const char *)packet + tcp_at, sizeof tcp);

    *syn = (struct syn){
        .from = {.sin_family = AF_INET, .sin_port = tcp.source, .sin_addr = {ip.saddr}},
        .to = {.sin_family = AF_INET, .sin_port = tcp.dest, .sin_addr = {ip.daddr}},
        .sequence = ntohl(tcp.seq),
        .header_len = 4 * (size_t)tcp.doff,
    };
    if (syn->header_len < sizeof tcp || len < tcp_at + syn->header_len)
        return false;
    memcpy(syn->header, (const char *)packet + tcp_at, syn->header_len);
    return true;
}

/* The kernel fills in the IP header's length and checksum. */
static void send_ip(int tap, const struct sockaddr_in *from, const struct sockaddr_in *to,
                    uint8_t protocol, struct span header, struct span payload)
{
    struct iphdr ip = {.version = IPVERSION,
                       .ihl = sizeof ip / 4,
                       .ttl = IPDEFTTL,
                       .protocol = protocol,
                       .saddr = from->sin_addr.s_addr,
                       .daddr = to->sin_addr.s_addr};
    struct iovec parts[] = {
        {&ip, sizeof ip}, {(void *)header.bytes, header.len}, {(void *)payload.bytes, payload.len}};
    const struct msghdr message = {.msg_name = (void *)to,
                                   .msg_namelen = sizeof *to,
                                   .msg_iov = parts,
                                   .msg_iovlen = COUNT(parts)};
    (void)sendmsg(tap, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* Loopback leaves the checksum of what it carries undone, and checks that of what we write. */
static void send_tcp(int tap, const struct sockaddr_in *from, const struct sockaddr_in *to,
                     const void *header, size_t len)
{
    struct {
        uint32_t from, to;
        uint16_t protocol, len;
        struct tcphdr tcp;
        uint8_t options[40];
    } summed = {from->sin_addr.s_addr, to->sin_addr.s_addr, htons(IPPROTO_TCP),
                htons((uint16_t)len), .options = {0}};
    char *segment = (char *)&summed + offsetof(__typeof__(summed), tcp);
    memcpy(segment, header, len);
    summed.tcp.check = 0;

    uint16_t words[sizeof summed / 2];
    memcpy(words, &summed, sizeof words);
    uint32_t sum = 0;
    for (size_t i = 0; i < COUNT(words); i++)
        sum += words[i];
    while (sum >> 16)
        sum = (sum & 0xffff) + (sum >> 16);
    summed.tcp.check = (uint16_t)~sum;

    send_ip(tap, from, to, IPPROTO_TCP, (struct span){segment, len}, (struct span){0});
}

void packet_approve(int tap, const struct syn *syn)
{
    send_tcp(tap, &syn->from, &syn->to, syn->header, syn->header_len);
}

void packet_refuse(int tap, const struct syn *syn)
{
    const struct tcphdr reset = {.th_sport = syn->to.sin_port,
                                 .th_dport = syn->from.sin_port,
                                 .th_ack = htonl(syn->sequence + 1),
                                 .th_off = sizeof reset / 4,
                                 .th_flags = TH_RST | TH_ACK};
    send_tcp(tap, &syn->to, &syn->from, &reset, sizeof reset);
}

void packet_send_udp(int tap, const struct sockaddr_in *from, const struct sockaddr_in *to,
                     struct span payload)
{
    const struct udphdr udp = {.source = from->sin_port,
                               .dest = to->sin_port,
                               .len = htons((uint16_t)(sizeof udp + payload.len))};
    send_ip(tap, from, to, IPPROTO_UDP, (struct span){(const char *)&udp, sizeof udp}, payload);
}
