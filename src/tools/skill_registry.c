#include "tools/skill_registry.h"

#include "base/text.h"
#include "egress/fetch.h"
#include "http/json.h"

#define TIMEOUT_MS 45000
#define LISTING_MAX (4 * MIB)
#define ROWS_MAX 100
#define URL_MAX (4 * KIB)

static int origin_len; /* of the registry's URL, or 0 if there is none */

int skill_registry_prepare(struct error *err)
{
    const char *url = tools_settings->skills_registry;
    if (!*url)
        return 0;
    const char *host = text_after(url, text_after(url, "https:") ? "https://" : "http://");
    size_t host_len = host ? strcspn(host, "/?#") : 0;
    if (host_len == 0 || memchr(host, '@', host_len))
        return error_set(err, ERROR_INVALID,
                         "skills.registry must be an http or https URL with no user");
    if (!text_made_of(tools_settings->skills_network, TEXT_LOWER TEXT_UPPER TEXT_DIGITS "-_.",
                      SIZE_MAX))
        return error_set(err, ERROR_INVALID, "skills.network must be a name such as mainnet");
    origin_len = (int)(host + host_len - url);
    return 0;
}

bool skill_registry_exists(void)
{
    return origin_len > 0;
}

static int explain_status(int status, struct error *err)
{
    if (status == 404)
        return error_set(err, ERROR_NOT_FOUND, "not found");
    if (status == 401 || status == 403)
        return error_set(err, ERROR_FORBIDDEN,
                         "it answered %d: this needs a valid X-Skills-Invocation header", status);
    return error_set(err, ERROR_UNAVAILABLE, "it answered %d", status);
}

static int get(const struct call *call, const char *route, struct buf *body, struct error *err)
{
    auto_buf struct buf url = BUF(URL_MAX), headers = BUF(KIB), bearer = BUF(HTTP_HEAD_MAX);
    buf_printf(&url, "%.*s%s", origin_len, tools_settings->skills_registry, route);
    buf_printf(&headers, "X-IXO-Network: %s\r\n", tools_settings->skills_network);
    if (call->caller->skills_invocation) {
        buf_add_str(&headers, "X-Auth-Type: ucan\r\n");
        buf_printf(&bearer, "Bearer %s", call->caller->skills_invocation);
    }
    if (url.failed || headers.failed || bearer.failed)
        return error_no_memory(err);

    const struct fetch_request request = {.tenant = call->caller->selection.tenant,
                                          .url = url.data,
                                          .headers = headers.data,
                                          .authorization = bearer.data,
                                          .wait = call_wait(call, TIMEOUT_MS)};
    auto_fetch struct fetch fetch = FETCH;
    if (fetch_open(&fetch, &request, err) < 0)
        return -1;
    fetch.wait = request.wait;
    if (fetch.status != 200)
        return explain_status(fetch.status, err);
    for (int more = 1; more;) {
        size_t before = body->len;
        if ((more = source_fill(&fetch.body, body, before + 1, "its answer", err)) < 0 ||
            call_reserve(call, body->len - before, err) < 0)
            return -1;
    }
    return 0;
}

static int list(const struct call *call, const char *route, json_t *skills, struct error *err)
{
    auto_buf struct buf body = BUF(LISTING_MAX);
    if (get(call, route, &body, err) < 0)
        return -1;
    json_auto_t *answer = json_read_object(buf_str(&body), body.len, err);
    const json_t *rows = json_object_get(answer, "capsules");
    if (!json_is_array(rows))
        return error_set(err, ERROR_UNAVAILABLE, "its answer is not a list of capsules");

    for (size_t i = 0; i < MIN(json_array_size(rows), ROWS_MAX); i++) {
        const char *cid, *name, *description;
        if (json_unpack(json_array_get(rows, i), "{ss ss ss}", "cid", &cid, "name", &name,
                        "description", &description) == 0)
            json_array_append_new(skills, json_pack("{ss ss ss}", "cid", cid, "name", name,
                                                    "description", description));
    }
    return json_is_true(json_object_get(json_object_get(answer, "pagination"), "hasMore"));
}

int skill_registry_list(const struct call *call, const char *query, json_t *skills,
                        struct error *err)
{
    auto_buf struct buf route = BUF(URL_MAX / 2);
    buf_add_str(&route, query ? "/capsules/search?limit=50&q=" : "/capsules?limit=100&offset=0");
    text_percent_encode(&route, query ? query : "");
    if (buf_check(&route, "the query", err) < 0)
        return -1;
    int more = list(call, route.data, skills, err);
    return more < 0 ? error_wrap(err, "asking the registry for its skills") : more;
}

int skill_registry_get(const struct call *call, const char *cid, struct buf *archive,
                       struct error *err)
{
    char route[256];
    text_format(route, sizeof route, "/capsules/%s", cid);
    return get(call, route, archive, err) < 0 ? error_wrap(err, "asking the registry") : 0;
}
