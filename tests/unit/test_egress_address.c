#include "unit.h"

#include "egress/address.h"
#include "egress/domain.h"

static struct address parsed(const char *text)
{
    struct range range;
    assert_true(range_parse(text, &range));
    return range.first;
}

static void assert_use(const char *text, const char *expected)
{
    const struct address address = parsed(text);
    const char *use = address_special_use(&address);
    if (!strstr(use ? use : "public", expected))
        fail_msg("%s is %s, not %s", text, use ? use : "public", expected);
}

TEST(an_ipv4_address_has_the_same_use_in_every_spelling)
{
    static const struct {
        const char *use, *addresses[10];
    } cases[] = {
        {"metadata", {"169.254.169.254", "168.63.129.16", "100.100.100.200", "192.0.0.192"}},
        {"loopback", {"127.0.0.0", "127.255.255.255", "0.0.0.0", "0.255.255.255"}},
        {"private",
         {"10.0.0.0", "10.255.255.255", "172.16.0.0", "172.31.255.255", "192.168.0.0",
          "192.168.255.255", "100.64.0.0", "100.127.255.255"}},
        {"link-local", {"169.254.0.0", "169.254.170.2", "169.254.255.255"}},
        {"reserved", {"192.0.0.1", "192.0.0.2", "224.0.0.1", "240.0.0.1", "255.255.255.255"}},
        {"public",
         {"1.0.0.0", "9.255.255.255", "11.0.0.0", "100.63.255.255", "100.128.0.0",
          "126.255.255.255", "128.0.0.0", "169.253.255.255", "169.255.0.0"}},
        {"public",
         {"172.15.255.255", "172.32.0.0", "192.167.255.255", "192.169.0.0", "223.255.255.255"}},
    };
    foreach_case (row, cases) {
        for (const char *const *text = row->addresses; *text; text++) {
            const struct address address = parsed(*text);
            unsigned high = address_to_v4(&address) >> 16, low = address_to_v4(&address) & 0xffff;
            char spellings[4][64];
            snprintf(spellings[0], sizeof *spellings, "::ffff:%s", *text);
            snprintf(spellings[1], sizeof *spellings, "0:0:0:0:0:FFFF:%X:%04x", high, low);
            snprintf(spellings[2], sizeof *spellings, "64:ff9b::%s", *text);
            snprintf(spellings[3], sizeof *spellings, "2002:%x:%x::1", high, low);

            assert_use(*text, row->use);
            for (size_t i = 0; i < COUNT(spellings); i++)
                assert_use(spellings[i], row->use);
        }
    }
}

TEST(only_global_ipv6_addresses_are_public)
{
    static const char *const cases[][2] = {
        {"::", "loopback"},           {"::1", "loopback"},
        {"fc00::", "private"},        {"fd00:ec2::254", "private"},
        {"fe80::1", "link-local"},    {"febf::1", "link-local"},
        {"fec0::1", "reserved"},      {"ff02::1", "reserved"},
        {"::10.0.0.1", "reserved"},   {"::ffff:0:10.0.0.1", "reserved"},
        {"64:ff9b:1::1", "reserved"}, {"2001:0:a00:1::", "reserved"},
        {"2001:db8::1", "public"},    {"3fff::1", "public"},
    };
    foreach_case (row, cases)
        assert_use((*row)[0], (*row)[1]);
}

TEST(loose_spellings_are_neither_addresses_nor_domains)
{
    static const char *const cases[] = {
        "",         "127.1",      "2130706433", "0x7f000001",  "0177.0.0.1", "1.2.3.256",
        "1.2.3.4/", "1.2.3.4/33", "1.2.3.4/-1", "1.2.3.4/8/8", " 1.2.3.4",   "1.2.3.4:80",
        "::/129",   "[::1]",      "fe80::1%lo", "/8",
    };
    foreach_case (text, cases) {
        struct range range;
        char pattern[DOMAIN_SIZE];
        if (range_parse(*text, &range) || domain_read_pattern(*text, pattern))
            fail_msg("\"%s\" was accepted", *text);
    }
}

TEST(a_range_holds_the_addresses_that_share_its_prefix)
{
    for (int round = 0; round < ROUNDS; round++) {
        uint32_t number = (uint32_t)any_number();
        size_t bits = any_below(33), flipped = any_below(32);
        const struct address first = address_from_v4(number),
                             other = address_from_v4(number ^ 0x80000000U >> flipped);
        char text[64];
        struct range range;
        snprintf(text, sizeof text, "%s/%zu", address_format(&first).text, bits);
        assert_true(range_parse(text, &range));
        assert_true(range_contains(&range, &first));
        assert_int_equal(range_contains(&range, &other), flipped >= bits);
    }
}

TEST(an_address_comes_back_from_a_socket_as_it_went_in)
{
    static const char *const cases[] = {"203.0.113.9", "2001:db8::9"};
    foreach_case (text, cases) {
        const struct address given = parsed(*text);
        const union socket_address socket = address_to_socket(&given, 443);
        const struct address back = address_from_socket(&socket.any);
        assert_string_equal(address_format(&back).text, *text);
        assert_int_equal(ntohs(socket.v4.sin_port), 443);
    }
}

TEST(a_domain_has_one_spelling)
{
    char name[DOMAIN_SIZE], longest[300];
    assert_true(domain_read_pattern("*.Example.TEST.", name));
    assert_string_equal(name, "*.example.test");

    static const char *const bad[] = {".",  "a..b", ".a",  "a..",   "a b", "*",
                                      "*.", "*a.b", "a.*", "*.*.a", "é.a", "a/b"};
    foreach_case (text, bad)
        assert_false(domain_read_pattern(*text, name));
    assert_false(domain_read("a.test\0.b", 9, name));
    memset(longest, 'a', sizeof longest);
    assert_true(domain_read(longest, 253, name));
    assert_false(domain_read(longest, 254, name));
}

TEST(a_wildcard_stands_for_whole_labels)
{
    assert_true(domain_matches("*.a.test", "x.y.a.test", false));
    assert_true(domain_matches("*.a.test", "a.test", true));
    assert_false(domain_matches("*.a.test", "a.test", false));
    assert_false(domain_matches("*.a.test", "xa.test", true));
    assert_false(domain_matches("*.a.test", "x.a.test.b", true));
    assert_false(domain_matches("*.a.test", "", true));
    assert_false(domain_matches("a.test", "x.a.test", true));
}
