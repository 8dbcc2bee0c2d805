/* The readers of what a sandbox sends: DNS questions, SYNs and TLS hellos. */
#include "unit.h"

#include "egress/dns.h"
#include "egress/hello.h"
#include "egress/packet.h"

#include <openssl/ssl.h>

#define SPAN(literal) ((struct span){literal, sizeof(literal) - 1})
#define ASKING(name) "\x12\x34\1\0\0\1\0\0\0\0\0\0" name "\0\0\1\0\1"

static const char syn_packet[] =
    "\x45\0\0\x2c\0\0\0\0\x40\6\0\0\xc0\0\0\2\xcb\0\x71\x09" /* 192.0.0.2 to 203.0.113.9 */
    "\x80\0\x01\xbb\1\2\3\4\0\0\0\0\x60\2\xff\xff\0\0\0\0"   /* port 32768 to 443 */
    "\2\4\xff\xd7";

/* A copy with a few bytes changed, and perhaps cut short. */
static char *damaged(struct span whole, size_t *len)
{
    *len = any_below(2) ? whole.len : any_below(whole.len);
    char *copy = unit_exact_copy(whole.bytes, *len);
    for (size_t left = any_below(4); *len > 0 && left > 0; left--)
        copy[any_below(*len)] = (char)any_number();
    return copy;
}

TEST(a_question_is_answered_in_its_own_spelling)
{
    struct question question;
    assert_true(dns_read_question(SPAN(ASKING("\3WwW\4Test") "ignored"), &question));
    assert_string_equal(question.name, "www.test");
    assert_int_equal(question.type, ns_t_a);

    auto_buf struct buf answer = BUF(KIB);
    dns_begin_answer(&question, ns_r_noerror, &answer);
    dns_add_address(0xcb007109, &answer);
    const struct span expected = SPAN("\x12\x34\x81\x80\0\1\0\1\0\0\0\0\3WwW\4Test\0\0\1\0\1"
                                      "\xc0\x0c\0\1\0\1\0\0\0\x1e\0\4\xcb\0\x71\x09");
    assert_int_equal(answer.len, expected.len);
    assert_memory_equal(answer.data, expected.bytes, expected.len);
}

TEST(a_name_that_could_pass_for_another_is_left_empty)
{
    const struct span cases[] = {SPAN(ASKING("\6x.test")), SPAN(ASKING("\3x\0y\4test")),
                                 SPAN(ASKING("\3x y")), SPAN(ASKING(""))};
    foreach_case (message, cases) {
        struct question question;
        assert_true(dns_read_question(*message, &question));
        assert_string_equal(question.name, "");
    }
}

TEST(what_is_not_one_whole_question_gets_no_answer)
{
    struct question question;
    const struct span whole = SPAN(ASKING("\1x\4test"));
    for (size_t len = 0; len < whole.len; len++) {
        auto_free char *part = unit_exact_copy(whole.bytes, len);
        assert_false(dns_read_question((struct span){part, len}, &question));
    }
    assert_false(dns_read_question(SPAN(ASKING("\xc0\x0c")), &question));
    assert_false(dns_read_question(SPAN("\0\0\x81\0\0\1\0\0\0\0\0\0\0\0\1\0\1"), &question));
    assert_false(dns_read_question(SPAN("\0\0\1\0\0\2\0\0\0\0\0\0\0\0\1\0\1"), &question));
}

TEST(a_name_may_be_as_long_as_dns_allows_and_no_longer)
{
    for (size_t last = 60; last <= 63; last++) {
        char letters[NS_MAXLABEL];
        memset(letters, 'x', sizeof letters);
        auto_buf struct buf message = BUF(KIB);
        buf_add(&message, ASKING(""), NS_HFIXEDSZ);
        for (int label = 0; label < 4; label++) {
            uint8_t len = label < 3 ? NS_MAXLABEL : (uint8_t)last;
            buf_add(&message, &len, 1);
            buf_add(&message, letters, len);
        }
        buf_add(&message, "\0\0\1\0\1", 5);
        struct question question;
        bool read = dns_read_question((struct span){message.data, message.len}, &question);
        assert_int_equal(read ? strlen(question.name) : 0, last <= 61 ? 192 + last : 0);
    }
}

TEST(a_damaged_question_gives_a_plain_name_or_none)
{
    for (int round = 0; round < 10 * ROUNDS; round++) {
        size_t len;
        struct question question;
        auto_free char *bytes = damaged(SPAN(ASKING("\3www\7example\4test")), &len);
        if (!dns_read_question((struct span){bytes, len}, &question))
            continue;
        assert_in_range(question.echo_len, NS_HFIXEDSZ + 5, len);
        assert_int_equal(strspn(question.name, "abcdefghijklmnopqrstuvwxyz0123456789-_."),
                         strlen(question.name));
    }
}

TEST(a_syn_is_read_only_with_all_of_its_options)
{
    struct syn syn;
    for (size_t len = 0; len < sizeof syn_packet; len++) {
        auto_free char *part = unit_exact_copy(syn_packet, len);
        assert_int_equal(packet_read_syn(part, len, &syn), len == sizeof syn_packet - 1);
    }
    assert_int_equal(ntohl(syn.from.sin_addr.s_addr), 0xc0000002);
    assert_int_equal(ntohl(syn.to.sin_addr.s_addr), 0xcb007109);
    assert_int_equal(ntohs(syn.from.sin_port), 32768);
    assert_int_equal(ntohs(syn.to.sin_port), 443);
    assert_int_equal(syn.sequence, 0x01020304);
    assert_int_equal(syn.header_len, 24);
    assert_memory_equal(syn.header, syn_packet + 20, 24);
}

TEST(a_damaged_syn_is_never_read_past_its_end)
{
    for (int round = 0; round < 10 * ROUNDS; round++) {
        size_t len;
        struct syn syn;
        auto_free char *bytes = damaged(SPAN(syn_packet), &len);
        if (packet_read_syn(bytes, len, &syn))
            assert_in_range(syn.header_len, 20, len - 20);
    }
}

/* What OpenSSL's own client sends. Either of the first two may be NULL. */
static void make_hello(const char *name, const char *protocols, struct buf *out)
{
    SSL_CTX *context = SSL_CTX_new(TLS_client_method());
    SSL *tls = SSL_new(context);
    SSL_set_bio(tls, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    if (name)
        SSL_set_tlsext_host_name(tls, name);
    if (protocols)
        SSL_set_alpn_protos(tls, (const unsigned char *)protocols, (unsigned)strlen(protocols));
    assert_int_equal(SSL_get_error(tls, SSL_connect(tls)), SSL_ERROR_WANT_READ);

    char *bytes;
    long len = BIO_get_mem_data(SSL_get_wbio(tls), &bytes);
    buf_add(out, bytes, (size_t)len);
    SSL_free(tls);
    SSL_CTX_free(context);
}

TEST(a_hello_gives_its_name_and_whether_it_speaks_http1)
{
    static const struct {
        const char *name, *protocols, *read;
        bool speaks_http1;
    } cases[] = {
        {"A.Test.", NULL, "a.test", true},
        {"a.test", "\2h2\x08http/1.1", "a.test", true},
        {"a.test", "\2h2", "a.test", false},
        {"a.test/b", NULL, "", true},
        {NULL, NULL, "", true},
    };
    foreach_case (row, cases) {
        auto_buf struct buf bytes = BUF(16 * KIB);
        struct hello hello;
        make_hello(row->name, row->protocols, &bytes);
        assert_int_equal(hello_read((struct span){bytes.data, bytes.len}, &hello), HELLO_WHOLE);
        assert_string_equal(hello.name, row->read);
        assert_int_equal(hello.speaks_http1, row->speaks_http1);
    }
}

TEST(a_hello_is_partial_until_the_last_byte_of_its_last_record)
{
    auto_buf struct buf one = BUF(16 * KIB), split = BUF(32 * KIB);
    make_hello("a.test", NULL, &one);
    for (size_t at = 5, len; at < one.len; at += len) {
        len = MIN(one.len - at, (size_t)50);
        buf_add(&split, (const uint8_t[]){22, 3, 1, 0, (uint8_t)len}, 5);
        buf_add(&split, one.data + at, len);
    }
    struct hello hello = {0};
    for (size_t len = 1; len <= split.len; len++) {
        auto_free char *part = unit_exact_copy(split.data, len);
        assert_int_equal(hello_read((struct span){part, len}, &hello),
                         len < split.len ? HELLO_PARTIAL : HELLO_WHOLE);
    }
    assert_string_equal(hello.name, "a.test");
}

TEST(a_damaged_hello_names_nothing_unless_it_is_whole)
{
    auto_buf struct buf whole = BUF(16 * KIB);
    make_hello("a.test", "\2h2", &whole);
    for (int round = 0; round < ROUNDS; round++) {
        size_t len;
        struct hello hello = {0};
        auto_free char *bytes = damaged((struct span){whole.data, whole.len}, &len);
        if (hello_read((struct span){bytes, len}, &hello) != HELLO_WHOLE)
            assert_string_equal(hello.name, "");
    }
    assert_int_equal(hello_read(SPAN("GET / HTTP/1.1\r\n"), &(struct hello){0}), HELLO_MALFORMED);
}
