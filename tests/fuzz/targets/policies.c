/* What limits a sandbox or a key: network policies with their rules, and rights. */
#include "fuzz.h"

#include "auth/rights.h"
#include "egress/domain.h"
#include "egress/policy.h"
#include "egress/rules.h"

static void check_headers(const json_t *headers)
{
    const char *name;
    json_t *value;
    json_object_foreach ((json_t *)headers, name, value) {
        CHECK(*name && !strpbrk(name, "\r\n :") && strcasecmp(name, "Host") != 0);
        CHECK(json_is_plain_string(value) && !strpbrk(json_string_value(value), "\r\n"));
    }
}

static void compare_verdicts(const struct policy *policy, const struct policy *stored,
                             const char *name, const struct address *address)
{
    enum verdict verdict = policy_judge(policy, name, address);
    CHECK(verdict == policy_judge(stored, name, address));
    CHECK(verdict == VERDICT_ALLOWED || !policy_allows_all(policy));
    CHECK(verdict != VERDICT_BY_NAME || name);
    CHECK(verdict != VERDICT_DENIED || !name || !policy_allows_anywhere(policy, name));
}

/* A name and an address to judge, each on a line, and then the policy. Nothing is sent. */
static void read_policy(struct span input)
{
    const struct span given = fuzz_take(&input, "\n");
    auto_free char *address = fuzz_string(fuzz_take(&input, "\n"));
    struct error err;
    json_auto_t *network = json_read_object(input.bytes, input.len, &err);
    auto_policy struct policy *policy = network ? policy_read(network, &err) : NULL;
    if (!policy) {
        CHECK(err.kind == ERROR_INVALID);
        return;
    }
    json_auto_t *written = policy_write(policy), *shown = policy_describe(policy);
    auto_policy struct policy *stored = policy_read(written, &err);
    CHECK(stored);
    CHECK(!json_object_get(json_object_get(shown, "egressProxy"), "password"));

    const struct socks proxy = policy_proxy(policy);
    CHECK(!proxy.host || (*proxy.host && !strpbrk(proxy.host, "@/?#\\ \r\n") && proxy.port > 0));

    char name[DOMAIN_SIZE];
    struct range range;
    bool has_name = domain_read(given.bytes, given.len, name);
    compare_verdicts(policy, stored, has_name ? name : NULL,
                     range_parse(address, &range) ? &range.first : NULL);
    if (has_name)
        check_headers(rules_for(policy_rules(policy), name));
}

static void read_entry(struct span input)
{
    auto_free char *text = fuzz_string(input);
    struct range range, again;
    char pattern[DOMAIN_SIZE], same[DOMAIN_SIZE];
    bool is_range = range_parse(text, &range);
    if (is_range) {
        CHECK(range.bits >= 0 && range.bits <= 128 && range_contains(&range, &range.first));
        CHECK(range_parse(address_format(&range.first).text, &again));
        CHECK(address_equal(&range.first, &again.first));
        CHECK(address_special_use(&range.first) == address_special_use(&again.first));
    }
    if (domain_read_pattern(text, pattern)) {
        CHECK(!is_range && domain_read_pattern(pattern, same) && text_equal(pattern, same));
        CHECK(domain_matches(pattern, pattern + (*pattern == '*' ? 2 : 0), true));
    }
}

static void read_rights(struct span input)
{
    struct error err;
    struct rights rights = EVERY_RIGHT, again = EVERY_RIGHT;
    json_auto_t *object = json_read_object(input.bytes, input.len, &err);
    if (!object || rights_read(object, &rights, &err) < 0)
        return;
    json_auto_t *shown = rights_describe(&rights);
    CHECK(shown && rights_read(shown, &again, &err) == 0);
    json_auto_t *shown_again = rights_describe(&again);
    CHECK(json_equal(shown, shown_again));
}

FUZZ_TARGET("policies", {'p', read_policy}, {'e', read_entry}, {'r', read_rights})
