#include "egress/lookup.h"

#include "base/thread.h"
#include "egress/dial.h"
#include "egress/dns.h"
#include "egress/guard.h"
#include "egress/packet.h"
#include "http/transport.h"

#define LOOKUPS_MAX 64
#define STREAM_PATIENCE_MS 10000
#define ANSWER_MAX (32 * KIB)

struct query {
    struct uplink *link;
    struct share place;
    struct sockaddr_in asker, asked;
    struct question question;
};

static bool is_forwarded(int type)
{
    static const int types[] = {ns_t_ns,  ns_t_cname, ns_t_soa,   ns_t_mx,
                                ns_t_txt, ns_t_srv,   ns_t_naptr, ns_t_caa};
    for (size_t i = 0; i < COUNT(types); i++)
        if (type == types[i])
            return true;
    return false;
}

/* Returns false, and writes nothing, if the answer takes a lookup. A sandbox has no route for IPv6,
 * so it is told of no such addresses. */
static bool answer_at_once(struct uplink *link, const struct question *question, struct buf *out)
{
    auto_policy struct policy *policy = link_policy(link);
    bool is_reverse = domain_matches("*.arpa", question->name, false) && question->type != ns_t_a;
    bool allowed = policy_judge(policy, question->name, NULL) != VERDICT_DENIED;
    bool takes_lookup = question->type == ns_t_a || is_forwarded(question->type);
    bool possible = question->name[0] && !is_reverse;
    if (possible && allowed && takes_lookup)
        return false;

    if (possible && !allowed)
        link_report(link, "refused to look up %s: the sandbox's network policy does not allow it",
                    question->name);
    dns_begin_answer(question, possible && allowed ? ns_r_noerror : ns_r_nxdomain, out);
    return true;
}

/* The host's loopback is not the sandbox's, and a private address is none of its business. */
static bool is_usable(const struct uplink *link, const struct address *address)
{
    struct error refusal;
    uint32_t number = address_to_v4(address);
    return address_is_v4(address) && number >> 24 != IN_LOOPBACKNET && number >> 24 != 0 &&
           number >> 8 != CAPTURE_RESOLVER >> 8 && !names_is_stand_in(number) &&
           guard_check(link->tenant, address, ANY_PORT, &refusal) >= 0;
}

static void give_address(struct uplink *link, const char *name, uint32_t address, struct buf *out)
{
    dns_add_address(address, out);
    HOLD(&link->lock);
    names_note(&link->names, name, address);
}

static void look_up(struct uplink *link, const struct question *question, struct buf *out)
{
    if (question->type != ns_t_a) {
        dns_forward(question, out);
        return;
    }
    struct error err;
    struct addresses found = {0};
    auto_policy struct policy *policy = link_policy(link);
    if (dial_resolve(question->name, &found, &err) < 0 && !dial_has_proxy(policy)) {
        dns_begin_answer(question, err.kind == ERROR_NOT_FOUND ? ns_r_nxdomain : ns_r_servfail,
                         out);
        return;
    }

    dns_begin_answer(question, ns_r_noerror, out);
    size_t bare_len = out->len;
    for (size_t i = 0; i < found.count && out->len + 16 <= NS_PACKETSZ; i++)
        if (is_usable(link, &found.items[i]))
            give_address(link, question->name, address_to_v4(&found.items[i]), out);
    if (out->len == bare_len)
        give_address(link, question->name, names_stand_in(question->name), out);
}

static void send_answer(const struct query *query, struct buf *answer)
{
    dns_fit_datagram(&query->question, answer);
    packet_send_udp(query->link->capture.sockets[CAPTURE_TAP], &query->asked, &query->asker,
                    (struct span){answer->data, answer->len});
}

static void dismiss(struct query *query)
{
    share_return(&query->place);
    query->link->lookups--;
    link_release(query->link);
    free(query);
}

static void *answer_slowly(void *argument)
{
    struct query *query = argument;
    auto_buf struct buf answer = BUF(ANSWER_MAX);
    look_up(query->link, &query->question, &answer);
    send_answer(query, &answer);
    dismiss(query);
    return NULL;
}

static int start_lookup(const struct query *given, struct error *err)
{
    struct query *query = malloc(sizeof *query);
    if (!query)
        return error_no_memory(err);
    *query = *given;
    link_retain(query->link);

    if (query->link->lookups++ >= LOOKUPS_MAX)
        error_fill(err, ERROR_LIMIT, "the sandbox has %d lookups under way", LOOKUPS_MAX);
    else if (link_admit(query->link, &query->place, err) == 0 &&
             thread_start(answer_slowly, query, err) == 0)
        return 0;
    dismiss(query);
    return -1;
}

static bool receive(struct query *query)
{
    char bytes[NS_PACKETSZ];
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof query->asked)];
    struct msghdr message = {.msg_name = &query->asker,
                             .msg_namelen = sizeof query->asker,
                             .msg_iov = &(struct iovec){bytes, sizeof bytes},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof control};
    ssize_t len = recvmsg(query->link->capture.sockets[CAPTURE_QUERIES], &message, MSG_DONTWAIT);
    const struct cmsghdr *destination = len < 0 ? NULL : CMSG_FIRSTHDR(&message);
    if (!destination)
        return false;
    memcpy(&query->asked, CMSG_DATA(destination), sizeof query->asked);

    /* An answer sent to port 53 would come back here. */
    return query->asker.sin_port != htons(NS_DEFAULTPORT) &&
           dns_read_question((struct span){bytes, (size_t)len}, &query->question);
}

void lookup_take_query(struct uplink *link)
{
    struct error err;
    struct query query = {.link = link};
    auto_buf struct buf answer = BUF(ANSWER_MAX);
    if (!receive(&query))
        return;

    if (!answer_at_once(link, &query.question, &answer)) {
        if (start_lookup(&query, &err) == 0)
            return;
        link_report(link, "refused to look up %s: %s", query.question.name, err.message);
        dns_begin_answer(&query.question, ns_r_servfail, &answer);
    }
    send_answer(&query, &answer);
}

static bool read_exactly(struct transport *client, void *out, size_t size)
{
    struct error err;
    const struct wait wait = WAIT_MS(STREAM_PATIENCE_MS);
    ssize_t len = 1;
    for (size_t at = 0; at < size && len > 0; at += (size_t)len)
        len = transport_read(client, (char *)out + at, size - at, wait, &err);
    return len > 0;
}

void lookup_serve_stream(struct uplink *link, int client)
{
    struct transport transport = TRANSPORT(client);
    for (;;) {
        char bytes[4 * KIB];
        uint16_t size;
        struct question question;
        if (!read_exactly(&transport, &size, sizeof size) || ntohs(size) > sizeof bytes ||
            !read_exactly(&transport, bytes, ntohs(size)) ||
            !dns_read_question((struct span){bytes, ntohs(size)}, &question))
            return;

        auto_buf struct buf answer = BUF(ANSWER_MAX);
        if (!answer_at_once(link, &question, &answer))
            look_up(link, &question, &answer);

        struct error err;
        size = htons((uint16_t)answer.len);
        const struct span pieces[] = {{(char *)&size, sizeof size}, {answer.data, answer.len}};
        if (transport_write(&transport, pieces, COUNT(pieces), STREAM_PATIENCE_MS, &err) < 0)
            return;
    }
}
