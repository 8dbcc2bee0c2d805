/* The addresses, the route and the nftables rules that steer a sandbox's outbound traffic to the
 * gateway. The messages are composed here because the guest sends them too: it is static, and
 * libmnl comes only as a shared library. */
#include "wire/capture.h"

#include <arpa/inet.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/netfilter/nfnetlink.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <stddef.h>

#define TABLE "hutch"
#define LOOPBACK_INDEX 1

struct batch {
    _Alignas(struct nlmsghdr) char bytes[4 * KIB];
    size_t len;
    struct nlmsghdr *message; /* the last */
    struct nlattr *open[6];   /* the attributes that are being filled, outermost first */
    size_t depth;
};

/* Grows whatever is open by as much. */
static void *append(struct batch *batch, const void *bytes, size_t size)
{
    const size_t room = NLA_ALIGN(size);
    if (batch->len + room > sizeof batch->bytes) /* nothing in them varies */
        abort();
    void *place = memcpy(batch->bytes + batch->len, bytes, size);
    batch->len += room;
    batch->message->nlmsg_len += (uint32_t)room;
    for (size_t i = 0; i < batch->depth; i++)
        batch->open[i]->nla_len += (uint16_t)room;
    return place;
}

static void begin_message(struct batch *batch, uint16_t type, uint16_t flags, const void *head,
                          size_t size)
{
    const struct nlmsghdr header = {.nlmsg_type = type, .nlmsg_flags = NLM_F_REQUEST | flags};
    batch->depth = 0;
    batch->message = (struct nlmsghdr *)(batch->bytes + batch->len);
    append(batch, &header, sizeof header);
    append(batch, head, size);
}

static void put(struct batch *batch, uint16_t type, const void *value, size_t size)
{
    append(batch, &(struct nlattr){(uint16_t)(NLA_HDRLEN + size), type}, NLA_HDRLEN);
    append(batch, value, size);
}

static void put_number(struct batch *batch, uint16_t type, uint32_t value)
{
    put(batch, type, &(uint32_t){htonl(value)}, sizeof value);
}

static void put_text(struct batch *batch, uint16_t type, const char *text)
{
    put(batch, type, text, strlen(text) + 1);
}

static void nest(struct batch *batch, uint16_t type)
{
    struct nlattr *outer =
        append(batch, &(struct nlattr){NLA_HDRLEN, type | NLA_F_NESTED}, NLA_HDRLEN);
    batch->open[batch->depth++] = outer;
}

static void put_data(struct batch *batch, uint16_t type, const void *value, size_t size)
{
    nest(batch, type);
    put(batch, NFTA_DATA_VALUE, value, size);
    batch->depth--;
}

static void add_address(struct batch *batch, uint8_t family, const void *address, size_t size)
{
    const struct ifaddrmsg head = {.ifa_family = family,
                                   .ifa_prefixlen = (uint8_t)(8 * size),
                                   .ifa_flags = IFA_F_NODAD,
                                   .ifa_index = LOOPBACK_INDEX};
    begin_message(batch, RTM_NEWADDR, NLM_F_CREATE, &head, sizeof head);
    put(batch, IFA_LOCAL, address, size);
}

static void compose_routing(struct batch *batch)
{
    const struct ifinfomsg up = {
        .ifi_index = LOOPBACK_INDEX, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
    begin_message(batch, RTM_SETLINK, NLM_F_CREATE, &up, sizeof up);
    add_address(batch, AF_INET, &(uint32_t){htonl(CAPTURE_OWN_ADDRESS)}, 4);

    const struct rtmsg everywhere = {.rtm_family = AF_INET,
                                     .rtm_table = RT_TABLE_MAIN,
                                     .rtm_protocol = RTPROT_STATIC,
                                     .rtm_scope = RT_SCOPE_HOST,
                                     .rtm_type = RTN_LOCAL};
    begin_message(batch, RTM_NEWROUTE, NLM_F_CREATE, &everywhere, sizeof everywhere);
    put(batch, RTA_OIF, &(uint32_t){LOOPBACK_INDEX}, 4);
    put_number(batch, RTA_PREFSRC, CAPTURE_OWN_ADDRESS);
}

/* A table, a chain and a rule all have the table's name as their first attribute. */
static void begin_change(struct batch *batch, uint16_t type)
{
    const struct nfgenmsg head = {.nfgen_family = NFPROTO_IPV4};
    begin_message(batch, (uint16_t)(NFNL_SUBSYS_NFTABLES << 8 | type), NLM_F_CREATE | NLM_F_APPEND,
                  &head, sizeof head);
    put_text(batch, NFTA_TABLE_NAME, TABLE);
}

static void begin_rule(struct batch *batch, const char *chain)
{
    begin_change(batch, NFT_MSG_NEWRULE);
    put_text(batch, NFTA_RULE_CHAIN, chain);
    nest(batch, NFTA_RULE_EXPRESSIONS);
}

static void begin_step(struct batch *batch, const char *kind)
{
    batch->depth = 1;
    nest(batch, NFTA_LIST_ELEM);
    put_text(batch, NFTA_EXPR_NAME, kind);
    nest(batch, NFTA_EXPR_DATA);
}

static void load(struct batch *batch, uint32_t header, uint32_t offset, uint32_t size)
{
    begin_step(batch, "payload");
    put_number(batch, NFTA_PAYLOAD_DREG, NFT_REG_1);
    put_number(batch, NFTA_PAYLOAD_BASE, header);
    put_number(batch, NFTA_PAYLOAD_OFFSET, offset);
    put_number(batch, NFTA_PAYLOAD_LEN, size);
}

static void compare(struct batch *batch, uint32_t relation, const void *value, uint32_t size)
{
    begin_step(batch, "cmp");
    put_number(batch, NFTA_CMP_SREG, NFT_REG_1);
    put_number(batch, NFTA_CMP_OP, relation);
    put_data(batch, NFTA_CMP_DATA, value, size);
}

static void set_register(struct batch *batch, uint32_t which, const void *value, uint32_t size)
{
    begin_step(batch, "immediate");
    put_number(batch, NFTA_IMMEDIATE_DREG, which);
    put_data(batch, NFTA_IMMEDIATE_DATA, value, size);
}

static void begin_rule_for(struct batch *batch, const char *chain, uint8_t protocol)
{
    begin_rule(batch, chain);
    load(batch, NFT_PAYLOAD_NETWORK_HEADER, offsetof(struct iphdr, protocol), 1);
    compare(batch, NFT_CMP_EQ, &protocol, 1);
}

static void end_with_accept(struct batch *batch)
{
    begin_step(batch, "immediate");
    put_number(batch, NFTA_IMMEDIATE_DREG, NFT_REG_VERDICT);
    nest(batch, NFTA_IMMEDIATE_DATA);
    nest(batch, NFTA_DATA_VERDICT);
    put_number(batch, NFTA_VERDICT_CODE, NF_ACCEPT);
}

/* A chain that drops what no rule accepts, and accepts what is addressed to the sandbox itself. */
static void begin_chain(struct batch *batch, const char *name, uint32_t hook)
{
    begin_change(batch, NFT_MSG_NEWCHAIN);
    put_text(batch, NFTA_CHAIN_NAME, name);
    put_number(batch, NFTA_CHAIN_POLICY, NF_DROP);
    nest(batch, NFTA_CHAIN_HOOK);
    put_number(batch, NFTA_HOOK_HOOKNUM, hook);
    put_number(batch, NFTA_HOOK_PRIORITY, 0);

    const uint32_t own[][2] = {{htonl(INADDR_LOOPBACK), 1}, {htonl(CAPTURE_OWN_ADDRESS), 4}};
    for (size_t i = 0; i < COUNT(own); i++) {
        begin_rule(batch, name);
        load(batch, NFT_PAYLOAD_NETWORK_HEADER, offsetof(struct iphdr, daddr), own[i][1]);
        compare(batch, NFT_CMP_EQ, &own[i][0], own[i][1]);
        end_with_accept(batch);
    }
}

/* Only TCP and DNS go out. Sending anything else fails at once, with EPERM. */
static void compose_output(struct batch *batch)
{
    begin_chain(batch, "out", NF_INET_LOCAL_OUT);
    begin_rule_for(batch, "out", IPPROTO_TCP);
    end_with_accept(batch);

    begin_rule_for(batch, "out", IPPROTO_UDP);
    load(batch, NFT_PAYLOAD_TRANSPORT_HEADER, offsetof(struct udphdr, dest), 2);
    compare(batch, NFT_CMP_EQ, &(uint16_t){htons(53)}, 2);
    end_with_accept(batch);
}

/* SYNs and queries go to the gateway's sockets. While it restarts they are dropped, and the sandbox
 * sends them again. The rest of a connection finds its own way. */
static void compose_prerouting(struct batch *batch)
{
    begin_chain(batch, "in", NF_INET_PRE_ROUTING);

    begin_rule_for(batch, "in", IPPROTO_TCP);
    load(batch, NFT_PAYLOAD_TRANSPORT_HEADER, offsetof(struct tcphdr, th_flags), 1);
    begin_step(batch, "bitwise");
    put_number(batch, NFTA_BITWISE_SREG, NFT_REG_1);
    put_number(batch, NFTA_BITWISE_DREG, NFT_REG_1);
    put_number(batch, NFTA_BITWISE_LEN, 1);
    put_data(batch, NFTA_BITWISE_MASK, &(uint8_t){TH_SYN | TH_ACK}, 1);
    put_data(batch, NFTA_BITWISE_XOR, &(uint8_t){0}, 1);
    compare(batch, NFT_CMP_NEQ, &(uint8_t){TH_SYN}, 1);
    end_with_accept(batch);

    begin_rule(batch, "in");
    set_register(batch, NFT_REG_1, &(uint32_t){htonl(CAPTURE_RESOLVER)}, 4);
    set_register(batch, NFT_REG_2, &(uint16_t){htons(CAPTURE_PORT)}, 2);
    begin_step(batch, "tproxy");
    put_number(batch, NFTA_TPROXY_FAMILY, NFPROTO_IPV4);
    put_number(batch, NFTA_TPROXY_REG_ADDR, NFT_REG_1);
    put_number(batch, NFTA_TPROXY_REG_PORT, NFT_REG_2);
    end_with_accept(batch);
}

static void compose_rules(struct batch *batch)
{
    const struct nfgenmsg bracket = {.res_id = htons(NFNL_SUBSYS_NFTABLES)};
    begin_message(batch, NFNL_MSG_BATCH_BEGIN, 0, &bracket, sizeof bracket);
    begin_change(batch, NFT_MSG_NEWTABLE);
    compose_output(batch);
    compose_prerouting(batch);
    begin_message(batch, NFNL_MSG_BATCH_END, 0, &bracket, sizeof bracket);
}

/* The kernel has done it all by the time that send() returns, and answers only to refuse. */
static int send_batch(int netlink, const struct batch *batch)
{
    struct {
        struct nlmsghdr head;
        struct nlmsgerr refusal;
    } answer;
    if (netlink < 0 || send(netlink, batch->bytes, batch->len, 0) < 0)
        return -1;
    if (recv(netlink, &answer, sizeof answer, MSG_DONTWAIT) < 0)
        return errno == EAGAIN ? 0 : -1;
    errno = -answer.refusal.error;
    return -1;
}

int capture_steer(struct error *err)
{
    struct batch routing = {0}, routing_v6 = {0}, rules = {0};
    compose_routing(&routing);
    compose_rules(&rules);

    /* Resolvers ignore a family in which there is only the loopback address. So there is one in
     * IPv6 too, with no route, or localhost would stop meaning ::1. */
    add_address(&routing_v6, AF_INET6, (const uint8_t[16]){0xfd, [15] = 2}, 16);

    auto_fd int routes = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (send_batch(routes, &routing) < 0)
        return error_system(err, "giving the sandbox its address");
    (void)send_batch(routes, &routing_v6); /* the host may have no IPv6 */

    if (send_batch(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER), &rules) < 0)
        return error_system(err, "loading rules that need nf_tables and nft_tproxy in the kernel");
    return 0;
}
