#include "unit.h"

#include "egress/names.h"
#include "egress/rules.h"

/* JSON, with ' for ". */
static struct policy *try_policy(const char *text, struct error *err)
{
    auto_free char *copy = strdup(text);
    for (char *at = copy; (at = strchr(at, '\''));)
        *at = '"';
    json_auto_t *network = json_loads(copy, 0, NULL);
    assert_non_null(network);
    return policy_read(network, err);
}

static struct policy *policy_of(const char *text)
{
    struct error err;
    struct policy *policy = try_policy(text, &err);
    if (!policy)
        fail_msg("%s: %s", text, err.message);
    return policy;
}

TEST(verdicts_follow_the_lists_and_survive_being_stored)
{
    static const struct {
        const char *policy, *name, *address;
        enum verdict verdict;
    } cases[] = {
        {"{}", "a.test", NULL, VERDICT_ALLOWED},
        {"{'denyOut':[],'allowOut':null}", NULL, "203.0.113.1", VERDICT_ALLOWED},
        {"{'allow_internet_access':false}", "a.test", NULL, VERDICT_DENIED},
        {"{'allow_internet_access':false,'allowOut':['a.test']}", "a.test", NULL, VERDICT_BY_NAME},
        {"{'allowOut':[]}", NULL, "203.0.113.1", VERDICT_DENIED},
        {"{'allowOut':['a.test'],'denyOut':[]}", "b.test", NULL, VERDICT_DENIED},
        {"{'allowOut':['a.test']}", "a.test", "203.0.113.1", VERDICT_BY_NAME},
        {"{'allowOut':['a.test']}", NULL, "203.0.113.1", VERDICT_DENIED},
        {"{'allowOut':['*.a.test']}", "a.test", NULL, VERDICT_BY_NAME},
        {"{'allowOut':['203.0.113.0/24']}", "a.test", NULL, VERDICT_DENIED},
        {"{'allowOut':['203.0.113.0/24']}", "a.test", "::ffff:203.0.113.1", VERDICT_ALLOWED},
        {"{'allowOut':['::/0']}", NULL, "203.0.113.1", VERDICT_DENIED},
        {"{'allowOut':['*'],'denyOut':['*']}", "a.test", NULL, VERDICT_ALLOWED},
        {"{'denyOut':['0.0.0.0/0']}", NULL, "2001:db8::1", VERDICT_DENIED},
        {"{'denyOut':['::/0']}", NULL, "203.0.113.1", VERDICT_ALLOWED},
        {"{'denyOut':['::ffff:203.0.113.1']}", "a.test", "203.0.113.1", VERDICT_DENIED},
        {"{'denyOut':['203.0.113.1']}", "a.test", NULL, VERDICT_ALLOWED},
        {"{'denyOut':['203.0.113.1'],'allowOut':['203.0.113.0/24']}", NULL, "203.0.113.1",
         VERDICT_ALLOWED},
        {"{'denyOut':['203.0.113.1'],'allowOut':['a.test']}", "a.test", "203.0.113.1",
         VERDICT_BY_NAME},
        {"{'denyOut':['203.0.113.1'],'allowOut':['a.test']}", "b.test", "203.0.113.2",
         VERDICT_ALLOWED},
    };
    foreach_case (row, cases) {
        struct error err;
        struct range range;
        assert_true(!row->address || range_parse(row->address, &range));
        const struct address *address = row->address ? &range.first : NULL;
        auto_policy struct policy *policy = policy_of(row->policy);
        json_auto_t *written = policy_write(policy);
        auto_policy struct policy *again = policy_read(written, &err);
        if (policy_judge(policy, row->name, address) != row->verdict ||
            policy_judge(again, row->name, address) != row->verdict)
            fail_msg("the wrong verdict in row %td, under %s", row - cases, row->policy);
    }
}

TEST(a_bad_policy_is_explained)
{
    static const char *const cases[][2] = {
        {"{'allowOut':['a.test:443']}", "leave out any scheme, port and path"},
        {"{'allowOut':[1]}", "allowOut"},
        {"{'denyOut':['*.a.test']}", "only addresses can be denied"},
        {"{'egressProxy':{'address':':1080'}}", "must be like"},
        {"{'egressProxy':{'address':'a:1','tls':{'enabled':true}}}", "not supported"},
        {"{'rules':{'203.0.113.1':[]}}", "is not a domain"},
        {"{'rules':{'a.test':[],'A.test':[]}}", "one array of rules"},
        {"{'rules':{'a.test':[{'transform':{'body':1}}]}}", "body"},
        {"{'rules':{'a.test':[{'transform':{'headers':{'a b':''}}}]}}", "name of a header"},
        {"{'rules':{'a.test':[{'transform':{'headers':{'a':'','A':''}}}]}}", "set twice"},
        {"{'rules':{'a.test':[{'transform':{'headers':{'content-length':'1'}}}]}}", "cannot set"},
    };
    foreach_case (row, cases) {
        struct error err;
        assert_error(try_policy((*row)[0], &err) ? 0 : -1, err, ERROR_INVALID, (*row)[1]);
    }
}

#define RULE(pattern, value) "'" pattern "':[{'transform':{'headers':{'H':'" value "'}}}]"

TEST(the_most_specific_rule_wins_in_any_order)
{
    static const char *const orders[] = {
        "{'rules':{" RULE("*.test", "wide") "," RULE("*.a.test", "narrow") "," RULE(
            "x.a.test", " exact ") ",'y.a.test':[]}}",
        "{'rules':{'y.a.test':[]," RULE("x.a.test", "exact") "," RULE(
            "*.a.test", "narrow") "," RULE("*.test", "wide") "}}",
    };
    static const char *const cases[][2] = {
        {"x.a.test", "exact"}, {"z.a.test", "narrow"}, {"z.x.a.test", "narrow"},
        {"a.test", "wide"},    {"y.a.test", "none"},   {"test", "none"},
        {"", "none"},
    };
    foreach_case (order, orders) {
        auto_policy struct policy *policy = policy_of(*order);
        foreach_case (row, cases) {
            const json_t *headers = rules_for(policy_rules(policy), (*row)[0]);
            assert_string_equal(headers ? json_string_value(json_object_get(headers, "H")) : "none",
                                (*row)[1]);
        }
    }
}

TEST(a_description_holds_no_credential)
{
    auto_policy struct policy *policy =
        policy_of("{'egressProxy':{'address':'[2001:db8::1]:1080','password':'hush'},"
                  "'rules':{" RULE("a.test", "${e2b.secrets.v2.hush}") "}}");
    assert_string_equal(policy_proxy(policy).host, "2001:db8::1");
    assert_string_equal(policy_proxy(policy).password, "hush");
    json_auto_t *shown = policy_describe(policy);
    auto_free char *text = json_dumps(shown, 0);
    assert_non_null(strstr(text, "a.test"));
    assert_null(strstr(text, "hush"));
}

TEST(an_address_is_traced_to_the_latest_name_that_is_allowed)
{
    auto_policy struct policy *open = policy_of("{}");
    auto_policy struct policy *listed = policy_of("{'allowOut':['a.test']}");
    AUTO(names_free) struct names names = {0};
    names_note(&names, "a.test", 1);
    names_note(&names, "b.test", 1);
    assert_string_equal(names_find(&names, 1, open), "b.test");
    assert_string_equal(names_find(&names, 1, listed), "a.test");
    assert_null(names_find(&names, 2, open));

    for (uint32_t address = 2; address < 2 + 1023; address++)
        names_note(&names, "c.test", address);
    assert_int_equal(names.count, 1024);
    assert_string_equal(names_find(&names, 1, listed), "b.test");
}
