/* The packets that a sandbox sends: DNS questions and TCP's SYN. */
#include "fuzz.h"

#include <netinet/ip.h>
#include <netinet/tcp.h>
#include <resolv.h>

#include "egress/dns.h"
#include "egress/packet.h"

/* libc's resolver, which is what a sandbox has, must read the same name and find the address. */
static void check_answer(const struct question *question)
{
    auto_buf struct buf answer = FUZZ_BUF;
    dns_begin_answer(question, ns_r_noerror, &answer);
    size_t count = question->echo[0] % 40;
    for (size_t i = 0; i < count; i++)
        dns_add_address(0xcb007100 + (uint32_t)i, &answer);
    dns_fit_datagram(question, &answer);
    CHECK(answer.len <= NS_PACKETSZ);

    ns_msg message;
    ns_rr record;
    CHECK(ns_initparse((const uint8_t *)answer.data, (int)answer.len, &message) == 0);
    CHECK(ns_msg_count(message, ns_s_an) == (ns_msg_getflag(message, ns_f_tc) ? 0 : count));
    CHECK(ns_parserr(&message, ns_s_qd, 0, &record) == 0 && (int)record.type == question->type);
    CHECK(!*question->name || strcasecmp(record.name, question->name) == 0);
    if (ns_msg_count(message, ns_s_an) > 0)
        CHECK(ns_parserr(&message, ns_s_an, 0, &record) == 0 && record.rdlength == NS_INADDRSZ);
}

static void read_question(struct span input)
{
    struct question question, again;
    if (!dns_read_question(input, &question))
        return;
    const struct span echo = {(const char *)question.echo, question.echo_len};
    CHECK(echo.len <= MIN(input.len, sizeof question.echo));
    CHECK(dns_read_question(echo, &again) && text_equal(again.name, question.name));
    CHECK(!dns_read_question((struct span){echo.bytes, echo.len - 1}, &again));
    CHECK(!*question.name || text_made_of(question.name, TEXT_LOWER TEXT_DIGITS "-_.", 253));
    check_answer(&question);
}

static void read_syn(struct span input)
{
    struct syn syn;
    if (!packet_read_syn(input.bytes, input.len, &syn))
        return;
    CHECK(syn.header_len >= sizeof(struct tcphdr) && syn.header_len <= sizeof syn.header);
    CHECK(memcmp(&syn.to.sin_addr, input.bytes + offsetof(struct iphdr, daddr), 4) == 0);
    CHECK(memcmp(&syn.to.sin_port, syn.header + offsetof(struct tcphdr, dest), 2) == 0);

    size_t len = 4 * (size_t)(input.bytes[0] & 0x0f) + syn.header_len;
    CHECK(len <= input.len && !packet_read_syn(input.bytes, len - 1, &syn));
}

FUZZ_TARGET("dns", {'d', read_question}, {'s', read_syn})
