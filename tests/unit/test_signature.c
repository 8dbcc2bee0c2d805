#include "unit.h"

#include "auth/signature.h"
#include "http/digest.h"

/* A known answer from E2B's own implementation. */
#define TOKEN "0tQG31xiMp0IOQfaz9dcwi72L1CPo8e0"
#define SIGNATURE "v1_gUtH/s9YCJWgCizjfUxuWfhFE4QSydOWEIIvfLwDr6E"

TEST(the_known_signature_matches_its_token_alone)
{
    const struct signed_url url = {SIGNATURE, "hello.txt", "read", "user", NULL};
    assert_true(signature_matches(&url, TOKEN));
    assert_false(signature_matches(&url, TOKEN "x"));
}

TEST(a_change_to_any_part_breaks_a_signature)
{
    static const struct signed_url altered[] = {
        {NULL, "hello.txt", "read", "user", NULL},
        {"v1_", "hello.txt", "read", "user", NULL},
        {SIGNATURE, "other.txt", "read", "user", NULL},
        {SIGNATURE, NULL, "read", "user", NULL},
        {SIGNATURE, "hello.txt", "write", "user", NULL},
        {SIGNATURE, "hello.txt", "read", NULL, NULL},
        {SIGNATURE, "hello.txt", "read", "user", "9999999999"},
    };
    foreach_case (url, altered)
        assert_false(signature_matches(url, TOKEN));
}

TEST(a_secret_equals_neither_a_part_of_itself_nor_nothing)
{
    assert_true(secret_equal("secret", "secret"));
    assert_false(secret_equal("secre", "secret"));
    assert_false(secret_equal("secrets", "secret"));
    assert_false(secret_equal("", "secret"));
    assert_false(secret_equal(NULL, "secret"));
}
