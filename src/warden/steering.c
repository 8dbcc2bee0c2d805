#include "warden/steering.h"

#include <arpa/inet.h>
#include <libmnl/libmnl.h>
#include <libnftnl/chain.h>
#include <libnftnl/expr.h>
#include <libnftnl/rule.h>
#include <libnftnl/table.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_tables.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <stddef.h>

#define TABLE "hutch"
#define LOOPBACK_INDEX 1

struct batch {
    _Alignas(struct nlmsghdr) char bytes[8 * KIB];
    size_t len;
};

static struct batch routing, routing_v6, rules;

DEFINE_RELEASE(release_table, struct nftnl_table *, nftnl_table_free)
DEFINE_RELEASE(release_chain, struct nftnl_chain *, nftnl_chain_free)

static void *or_abort(void *allocated)
{
    if (!allocated) /* only at start, and a few hundred bytes */
        abort();
    return allocated;
}

static struct nlmsghdr *begin_routing(struct batch *batch, uint16_t type, const void *head,
                                      size_t size)
{
    struct nlmsghdr *message = mnl_nlmsg_put_header(batch->bytes + batch->len);
    message->nlmsg_type = type;
    message->nlmsg_flags = NLM_F_REQUEST | NLM_F_CREATE;
    memcpy(mnl_nlmsg_put_extra_header(message, size), head, size);
    return message;
}

static void add_address(struct batch *batch, uint8_t family, const void *address, size_t size)
{
    const struct ifaddrmsg head = {.ifa_family = family,
                                   .ifa_prefixlen = (uint8_t)(8 * size),
                                   .ifa_flags = IFA_F_NODAD,
                                   .ifa_index = LOOPBACK_INDEX};
    struct nlmsghdr *message = begin_routing(batch, RTM_NEWADDR, &head, sizeof head);
    mnl_attr_put(message, IFA_LOCAL, size, address);
    batch->len += message->nlmsg_len;
}

/* Resolvers ignore a family in which there is only the loopback address. So there is one in IPv6
 * too, with no route, or localhost would stop meaning ::1. */
static void compose_routing(void)
{
    const struct ifinfomsg up = {
        .ifi_index = LOOPBACK_INDEX, .ifi_flags = IFF_UP, .ifi_change = IFF_UP};
    routing.len += begin_routing(&routing, RTM_SETLINK, &up, sizeof up)->nlmsg_len;

    const uint32_t own = htonl(CAPTURE_OWN_ADDRESS);
    add_address(&routing, AF_INET, &own, sizeof own);
    add_address(&routing_v6, AF_INET6, (const uint8_t[16]){0xfd, [15] = 2}, 16);

    const struct rtmsg everywhere = {.rtm_family = AF_INET,
                                     .rtm_table = RT_TABLE_MAIN,
                                     .rtm_protocol = RTPROT_STATIC,
                                     .rtm_scope = RT_SCOPE_HOST,
                                     .rtm_type = RTN_LOCAL};
    struct nlmsghdr *message =
        begin_routing(&routing, RTM_NEWROUTE, &everywhere, sizeof everywhere);
    mnl_attr_put_u32(message, RTA_OIF, LOOPBACK_INDEX);
    mnl_attr_put_u32(message, RTA_PREFSRC, own);
    routing.len += message->nlmsg_len;
}

static struct nlmsghdr *begin_change(uint16_t type)
{
    return nftnl_nlmsg_build_hdr(rules.bytes + rules.len, type, NFPROTO_IPV4,
                                 NLM_F_CREATE | NLM_F_APPEND, 0);
}

static struct nftnl_expr *add_step(struct nftnl_rule *rule, const char *kind)
{
    struct nftnl_expr *step = or_abort(nftnl_expr_alloc(kind));
    nftnl_rule_add_expr(rule, step);
    return step;
}

static struct nftnl_rule *begin_rule(const char *chain)
{
    struct nftnl_rule *rule = or_abort(nftnl_rule_alloc());
    nftnl_rule_set_str(rule, NFTNL_RULE_TABLE, TABLE);
    nftnl_rule_set_str(rule, NFTNL_RULE_CHAIN, chain);
    return rule;
}

static void load(struct nftnl_rule *rule, uint32_t header, uint32_t offset, uint32_t size)
{
    struct nftnl_expr *step = add_step(rule, "payload");
    nftnl_expr_set_u32(step, NFTNL_EXPR_PAYLOAD_BASE, header);
    nftnl_expr_set_u32(step, NFTNL_EXPR_PAYLOAD_OFFSET, offset);
    nftnl_expr_set_u32(step, NFTNL_EXPR_PAYLOAD_LEN, size);
    nftnl_expr_set_u32(step, NFTNL_EXPR_PAYLOAD_DREG, NFT_REG_1);
}

static void compare(struct nftnl_rule *rule, uint32_t relation, const void *value, uint32_t size)
{
    struct nftnl_expr *step = add_step(rule, "cmp");
    nftnl_expr_set_u32(step, NFTNL_EXPR_CMP_SREG, NFT_REG_1);
    nftnl_expr_set_u32(step, NFTNL_EXPR_CMP_OP, relation);
    nftnl_expr_set(step, NFTNL_EXPR_CMP_DATA, value, size);
}

static void set_register(struct nftnl_rule *rule, uint32_t which, const void *value, uint32_t size)
{
    struct nftnl_expr *step = add_step(rule, "immediate");
    nftnl_expr_set_u32(step, NFTNL_EXPR_IMM_DREG, which);
    nftnl_expr_set(step, NFTNL_EXPR_IMM_DATA, value, size);
}

static struct nftnl_rule *begin_rule_for(const char *chain, uint8_t protocol)
{
    struct nftnl_rule *rule = begin_rule(chain);
    load(rule, NFT_PAYLOAD_NETWORK_HEADER, offsetof(struct iphdr, protocol), 1);
    compare(rule, NFT_CMP_EQ, &protocol, 1);
    return rule;
}

static void end_with_accept(struct nftnl_rule *rule)
{
    struct nftnl_expr *verdict = add_step(rule, "immediate");
    nftnl_expr_set_u32(verdict, NFTNL_EXPR_IMM_DREG, NFT_REG_VERDICT);
    nftnl_expr_set_u32(verdict, NFTNL_EXPR_IMM_VERDICT, NF_ACCEPT);

    struct nlmsghdr *message = begin_change(NFT_MSG_NEWRULE);
    nftnl_rule_nlmsg_build_payload(message, rule);
    rules.len += message->nlmsg_len;
    nftnl_rule_free(rule);
}

/* A chain that drops what no rule accepts, and accepts what is addressed to the sandbox itself. */
static void begin_chain(const char *name, uint32_t hook)
{
    AUTO(release_chain) struct nftnl_chain *chain = or_abort(nftnl_chain_alloc());
    nftnl_chain_set_str(chain, NFTNL_CHAIN_TABLE, TABLE);
    nftnl_chain_set_str(chain, NFTNL_CHAIN_NAME, name);
    nftnl_chain_set_u32(chain, NFTNL_CHAIN_HOOKNUM, hook);
    nftnl_chain_set_s32(chain, NFTNL_CHAIN_PRIO, 0);
    nftnl_chain_set_u32(chain, NFTNL_CHAIN_POLICY, NF_DROP);
    struct nlmsghdr *message = begin_change(NFT_MSG_NEWCHAIN);
    nftnl_chain_nlmsg_build_payload(message, chain);
    rules.len += message->nlmsg_len;

    const uint32_t own[][2] = {{htonl(INADDR_LOOPBACK), 1}, {htonl(CAPTURE_OWN_ADDRESS), 4}};
    for (size_t i = 0; i < COUNT(own); i++) {
        struct nftnl_rule *rule = begin_rule(name);
        load(rule, NFT_PAYLOAD_NETWORK_HEADER, offsetof(struct iphdr, daddr), own[i][1]);
        compare(rule, NFT_CMP_EQ, &own[i][0], own[i][1]);
        end_with_accept(rule);
    }
}

/* Only TCP and DNS go out. Sending anything else fails at once, with EPERM. */
static void compose_output(void)
{
    begin_chain("out", NF_INET_LOCAL_OUT);
    end_with_accept(begin_rule_for("out", IPPROTO_TCP));

    struct nftnl_rule *dns = begin_rule_for("out", IPPROTO_UDP);
    load(dns, NFT_PAYLOAD_TRANSPORT_HEADER, offsetof(struct udphdr, dest), 2);
    compare(dns, NFT_CMP_EQ, &(uint16_t){htons(53)}, 2);
    end_with_accept(dns);
}

/* SYNs and queries go to the gateway's sockets. While it restarts they are dropped, and the sandbox
 * sends them again. The rest of a connection finds its own way. */
static void compose_prerouting(void)
{
    begin_chain("in", NF_INET_PRE_ROUTING);

    struct nftnl_rule *not_syn = begin_rule_for("in", IPPROTO_TCP);
    load(not_syn, NFT_PAYLOAD_TRANSPORT_HEADER, offsetof(struct tcphdr, th_flags), 1);
    struct nftnl_expr *mask = add_step(not_syn, "bitwise");
    nftnl_expr_set_u32(mask, NFTNL_EXPR_BITWISE_SREG, NFT_REG_1);
    nftnl_expr_set_u32(mask, NFTNL_EXPR_BITWISE_DREG, NFT_REG_1);
    nftnl_expr_set_u32(mask, NFTNL_EXPR_BITWISE_LEN, 1);
    nftnl_expr_set_u8(mask, NFTNL_EXPR_BITWISE_MASK, TH_SYN | TH_ACK);
    nftnl_expr_set_u8(mask, NFTNL_EXPR_BITWISE_XOR, 0);
    compare(not_syn, NFT_CMP_NEQ, &(uint8_t){TH_SYN}, 1);
    end_with_accept(not_syn);

    struct nftnl_rule *steer = begin_rule("in");
    set_register(steer, NFT_REG_1, &(uint32_t){htonl(CAPTURE_RESOLVER)}, 4);
    set_register(steer, NFT_REG_2, &(uint16_t){htons(STEERING_PORT)}, 2);
    struct nftnl_expr *tproxy = add_step(steer, "tproxy");
    nftnl_expr_set_u32(tproxy, NFTNL_EXPR_TPROXY_FAMILY, NFPROTO_IPV4);
    nftnl_expr_set_u32(tproxy, NFTNL_EXPR_TPROXY_REG_ADDR, NFT_REG_1);
    nftnl_expr_set_u32(tproxy, NFTNL_EXPR_TPROXY_REG_PORT, NFT_REG_2);
    end_with_accept(steer);
}

int steering_compose(struct error *err)
{
    compose_routing();

    AUTO(release_table) struct nftnl_table *table = nftnl_table_alloc();
    if (!table || nftnl_table_set_str(table, NFTNL_TABLE_NAME, TABLE) < 0)
        return error_no_memory(err);
    rules.len = nftnl_batch_begin(rules.bytes, 0)->nlmsg_len;
    struct nlmsghdr *message = begin_change(NFT_MSG_NEWTABLE);
    nftnl_table_nlmsg_build_payload(message, table);
    rules.len += message->nlmsg_len;

    compose_output();
    compose_prerouting();
    rules.len += nftnl_batch_end(rules.bytes + rules.len, 0)->nlmsg_len;
    return 0;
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

int steering_apply(struct error *err)
{
    auto_fd int routes = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
    if (send_batch(routes, &routing) < 0)
        return error_system(err, "giving the sandbox its address");
    (void)send_batch(routes, &routing_v6); /* the host may have no IPv6 */

    if (send_batch(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_NETFILTER), &rules) < 0)
        return error_system(err, "loading rules that need nf_tables and nft_tproxy in the kernel");
    return 0;
}
