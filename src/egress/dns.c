#include "egress/dns.h"

#include <netdb.h>
#include <resolv.h>
#include <string.h>

#define TTL_S 30
#define FORWARDED_MAX (16 * KIB)

/* In the third and fourth bytes of the header. */
enum {
    IS_ANSWER = 0x80,
    OPCODE = 0x78,
    TRUNCATED = 0x02,
    RECURSION_DESIRED = 0x01,
    RECURSION_AVAILABLE = 0x80,
};

bool dns_read_question(struct span message, struct question *question)
{
    const uint8_t *bytes = (const uint8_t *)message.bytes;
    if (message.len < NS_HFIXEDSZ || bytes[2] & (IS_ANSWER | OPCODE) || bytes[4] != 0 ||
        bytes[5] != 1)
        return false;

    char name[NS_MAXCDNAME + 1];
    size_t at = NS_HFIXEDSZ, name_len = 0;
    bool plain = true;
    for (size_t len; at < message.len && (len = bytes[at]) > 0; at += 1 + len) {
        if (len > NS_MAXLABEL || at + 1 + len > message.len || name_len + len + 1 >= NS_MAXCDNAME)
            return false;
        plain &= !memchr(bytes + at + 1, '.', len);
        memcpy(name + name_len, bytes + at + 1, len);
        name_len += len;
        name[name_len++] = '.';
    }
    question->echo_len = at + 1 + NS_QFIXEDSZ;
    if (question->echo_len > message.len)
        return false;

    memcpy(question->echo, bytes, question->echo_len);
    question->type = bytes[at + 1] << 8 | bytes[at + 2];
    if (!plain || bytes[at + 3] != 0 || bytes[at + 4] != ns_c_in ||
        !domain_read(name, name_len, question->name))
        question->name[0] = '\0';
    return true;
}

void dns_begin_answer(const struct question *question, int code, struct buf *out)
{
    const uint8_t *asked = question->echo;
    const uint8_t header[NS_HFIXEDSZ] = {asked[0],
                                         asked[1],
                                         IS_ANSWER | (asked[2] & RECURSION_DESIRED),
                                         (uint8_t)(RECURSION_AVAILABLE | code),
                                         0,
                                         1};
    buf_add(out, header, sizeof header);
    buf_add(out, asked + NS_HFIXEDSZ, question->echo_len - NS_HFIXEDSZ);
}

void dns_add_address(uint32_t address, struct buf *out)
{
    static const uint8_t record[] = {
        NS_CMPRSFLGS, NS_HFIXEDSZ, 0, ns_t_a, 0, ns_c_in, 0, 0, 0, TTL_S, 0, NS_INADDRSZ};
    buf_add(out, record, sizeof record);
    buf_add(out, &(uint32_t){htonl(address)}, NS_INADDRSZ);
    if (!out->failed)
        out->data[7]++;
}

/* The length of a message without the sections that follow its answers. */
static size_t end_of_answers(const unsigned char *message, size_t len, size_t at)
{
    for (int left = message[6] << 8 | message[7]; left > 0 && at < len; left--) {
        int name_len = dn_skipname(message + at, message + len);
        at += (size_t)name_len + NS_RRFIXEDSZ;
        if (name_len < 0 || at > len)
            return len;
        at += (size_t)(message[at - 2] << 8 | message[at - 1]);
    }
    return MIN(at, len);
}

void dns_forward(const struct question *question, struct buf *out)
{
    struct __res_state resolver = {0};
    unsigned char *answer = (unsigned char *)buf_reserve(out, FORWARDED_MAX);
    if (!answer || res_ninit(&resolver) < 0) {
        dns_begin_answer(question, ns_r_servfail, out);
        return;
    }
    int len = res_nquery(&resolver, question->name, ns_c_in, question->type, answer, FORWARDED_MAX);
    int failure = resolver.res_h_errno;
    res_nclose(&resolver);

    if (len < (int)question->echo_len || len > (int)FORWARDED_MAX) {
        dns_begin_answer(question,
                         failure == HOST_NOT_FOUND ? ns_r_nxdomain
                         : failure == NO_DATA      ? ns_r_noerror
                                                   : ns_r_servfail,
                         out);
        return;
    }
    /* Its id and its spelling of the name go back as they came. Records that were not asked for,
     * which may give addresses inside the host's network, are left out. */
    memcpy(answer, question->echo, NS_INT16SZ);
    memset(answer + 8, 0, 2 * NS_INT16SZ);
    memcpy(answer + NS_HFIXEDSZ, question->echo + NS_HFIXEDSZ, question->echo_len - NS_HFIXEDSZ);
    buf_commit(out, end_of_answers(answer, (size_t)len, question->echo_len));
}

void dns_fit_datagram(const struct question *question, struct buf *answer)
{
    if (answer->len <= NS_PACKETSZ)
        return;
    buf_clear(answer);
    dns_begin_answer(question, ns_r_noerror, answer);
    answer->data[2] |= TRUNCATED;
}
