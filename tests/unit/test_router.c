#include "unit.h"

#include "api/router.h"
#include "base/text.h"

static const char *pattern_for(const char *method, const char *target, struct buf *allowed)
{
    struct error err;
    auto_free char *copy = strdup(target);
    struct request req = {.http = &(struct http_exchange){.method = method}};
    assert_int_equal(router_read_target(&req, copy, &err), 0);
    return router_find(&req, allowed) ? req.route->pattern : "none";
}

TEST(a_path_matches_only_as_a_whole)
{
    static const struct {
        const char *method, *target, *pattern, *allowed;
    } cases[] = {
        {"HEAD", "/health?a=/b", "/health", ""},
        {"GET", "/%68ealth", "/health", ""},
        {"GET", "/health/", "none", ""},
        {"GET", "//health", "none", ""},
        {"GET", "/healt", "none", ""},
        {"POST", "/sandboxes//timeout", "none", ""},
        {"GET", "/sandboxes/a/timeout", "none", "POST"},
    };
    foreach_case (row, cases) {
        auto_buf struct buf allowed = BUF(KIB);
        assert_string_equal(pattern_for(row->method, row->target, &allowed), row->pattern);
        assert_string_equal(buf_str(&allowed), row->allowed);
    }
}

TEST(any_escaped_id_stays_in_its_own_segment)
{
    static const char *const pieces[] = {"/", "..", "?", "%", "%2F", "+", "#", "é", "pause", NULL};
    for (int round = 0; round < ROUNDS; round++) {
        auto_buf struct buf id = BUF(KIB), target = BUF(KIB), allowed = BUF(KIB);
        buf_add_str(&id, pieces[any_below(COUNT(pieces) - 1)]);
        any_pieces(&id, 6, pieces);
        buf_add_str(&target, "/sandboxes/");
        text_percent_encode(&target, id.data);
        buf_add_str(&target, "/timeout");

        struct error err;
        struct request req = {.http = &(struct http_exchange){.method = "POST"}};
        assert_int_equal(router_read_target(&req, target.data, &err), 0);
        assert_non_null(router_find(&req, &allowed));
        assert_string_equal(req.route->pattern, "/sandboxes/{id}/timeout");
        assert_string_equal(request_param(&req, "id"), id.data);
    }
}
