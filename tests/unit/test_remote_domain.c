#include "unit.h"

#include "base/text.h"
#include "sandbox/profiles/e2b/service.h"

static int find(const char *domain, struct endpoint *endpoint)
{
    static const struct e2b_settings settings = {
        .api_url = "https://api.ours.test", .domain = "ours.test:8443", .api_key = "key"};
    struct error err;
    struct remote remote = {.remote_id = "i"};
    text_format(remote.domain, sizeof remote.domain, "%s", domain);
    assert_int_equal(service_prepare(&settings, &err), 0);
    return remote_find_port(&remote, 80, endpoint, &err);
}

TEST(only_the_operators_domain_may_have_any_address)
{
    struct endpoint endpoint = {0};
    const char *const ours[] = {"", "ours.test:8443"};
    for (size_t i = 0; i < COUNT(ours); i++) {
        assert_int_equal(find(ours[i], &endpoint), 0);
        assert_string_equal(endpoint.host, "80-i.ours.test:8443");
        assert_true(endpoint.to.is_operators);
    }
    assert_int_equal(find("theirs.test", &endpoint), 0);
    assert_string_equal(endpoint.host, "80-i.theirs.test");
    assert_false(endpoint.to.is_operators);
}

TEST(a_domain_from_the_service_has_no_port_and_no_path)
{
    struct endpoint endpoint;
    assert_int_equal(find("theirs.test:22", &endpoint), -1);
    assert_int_equal(find("ours.test:22", &endpoint), -1);
    assert_int_equal(find("theirs.test/path", &endpoint), -1);
}
