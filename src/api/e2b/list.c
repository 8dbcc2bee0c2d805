/* Listing a tenant's sandboxes, a page at a time. */
#include <inttypes.h>

#include "api/e2b/describe.h"
#include "api/services.h"
#include "base/text.h"
#include "sandbox/permit.h"
#include "sandbox/snapshot.h"

#define PAGE_SIZE_MAX 100

struct filter {
    const struct key *asker;
    unsigned states; /* a bit for each */
    int64_t started_after_ms;
    const char *template_name;
    struct query metadata;
    bool oldest_first;

    /* The last sandbox of the page before, which may have ended since. */
    int64_t after_ms;
    const char *after_id;
};

static bool is_on_later_page(const struct filter *filter, const struct sandbox_info *info)
{
    int64_t order = info->started_ms != filter->after_ms ? info->started_ms - filter->after_ms
                                                         : strcmp(info->id, filter->after_id);
    return filter->oldest_first ? order > 0 : order < 0;
}

static bool wants(const struct sandbox_info *info, struct sandbox_status status,
                  const void *context)
{
    const struct filter *filter = context;
    if (!(filter->states & 1U << status.state) || info->started_ms < filter->started_after_ms ||
        (filter->after_id && !is_on_later_page(filter, info)) ||
        (filter->template_name && *filter->template_name &&
         !text_equal(filter->template_name, info->spec.template_name)))
        return false;

    for (size_t i = 0; i < filter->metadata.count; i++) {
        const struct query_pair *pair = &filter->metadata.pairs[i];
        const char *value = json_string_value(json_object_get(info->spec.metadata, pair->name));
        if (!value || !text_equal(value, pair->value))
            return false;
    }
    return permit_sight(filter->asker, &info->spec);
}

/* Clients send state=a,b or state=a&state=b. */
static int read_states(const struct query *query, unsigned *states, struct error *err)
{
    bool given = false;
    for (size_t i = 0; i < query->count; i++) {
        char *rest = text_equal(query->pairs[i].name, "state") ? query->pairs[i].value : NULL;
        for (const char *state; rest && *rest && (state = strsep(&rest, ",")); given = true) {
            if (text_equal(state, "running"))
                *states |= 1U << SANDBOX_RUNNING;
            else if (text_equal(state, "paused"))
                *states |= 1U << SANDBOX_FROZEN | 1U << SANDBOX_STOPPED;
            else
                return error_set(err, ERROR_INVALID, "state must be running or paused, not \"%s\"",
                                 state);
        }
    }
    *states = given ? *states : ~0U;
    return 0;
}

/* SDKs encode each name and value, then the pairs as a query, then that as this query's value. */
static int read_metadata(char *text, struct query *metadata, struct error *err)
{
    if (text && *text && !strchr(text, '='))
        return error_set(err, ERROR_INVALID, "metadata must be pairs of the form key=value");
    if (query_parse(text, metadata, err) < 0)
        return error_wrap(err, "reading metadata");
    for (size_t i = 0; i < metadata->count; i++)
        if (!text_percent_decode(metadata->pairs[i].name, false) ||
            !text_percent_decode(metadata->pairs[i].value, false))
            return error_set(err, ERROR_INVALID, "metadata has a malformed %%-escape");
    return 0;
}

static uint64_t pair_bits(const struct query *metadata)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < metadata->count; i++)
        bits |= sandbox_pair_bits(metadata->pairs[i].name, metadata->pairs[i].value);
    return bits;
}

static int read_filter(const struct query *query, struct filter *filter, struct error *err)
{
    const char *order = query_get(query, "order"), *after = query_get(query, "startedAfter");
    char *token = query_get(query, "nextToken");
    *filter = (struct filter){.template_name = query_get(query, "template"),
                              .oldest_first = order && text_equal(order, "asc")};

    if (order && !filter->oldest_first && !text_equal(order, "desc"))
        return error_set(err, ERROR_INVALID, "order must be asc or desc");
    if (after && !clock_parse(after, &filter->started_after_ms))
        return error_set(err, ERROR_INVALID,
                         "startedAfter must be a time such as 2025-01-31T12:00:00Z");
    if (token && *token) {
        if (!text_to_int(strsep(&token, "-"), 0, INT64_MAX, &filter->after_ms) || !token)
            return error_set(err, ERROR_INVALID, "nextToken is not one that this server gave");
        filter->after_id = token;
    }
    if (read_states(query, &filter->states, err) < 0)
        return -1;
    return read_metadata(query_get(query, "metadata"), &filter->metadata, err);
}

static int list(struct request *req, struct error *err)
{
    struct filter filter;
    int64_t limit = PAGE_SIZE_MAX;
    if (read_filter(&req->query, &filter, err) < 0 ||
        request_query_int(req, "limit", 1, INT32_MAX, &limit, err) < 0)
        return -1;
    filter.asker = &req->key;

    /* A sandbox knows a snapshot by its id, and a built-in template by its bare name. */
    auto_snapshot struct snapshot snapshot = {0};
    if (filter.template_name &&
        snapshot_find(req->tenant, filter.template_name, &snapshot, err) == 0)
        filter.template_name = snapshot.id;

    size_t page = (size_t)MIN(limit, PAGE_SIZE_MAX);
    const struct sandbox_search search = {
        req->tenant, filter.oldest_first, page + 1,
        wants,       .context = &filter,  .pair_bits = pair_bits(&filter.metadata)};
    auto_sandbox_list struct sandbox_list found = {0};
    if (sandbox_search(&search, &found, err) < 0)
        return -1;
    if (found.count > page) {
        const struct sandbox_info *last = sandbox_info(found.items[page - 1]);
        http_add_header(req->http, "X-Next-Token", "%" PRId64 "-%s", last->started_ms, last->id);
    }

    reply_begin_array(req, NULL);
    for (size_t i = 0; i < MIN(found.count, page); i++)
        if (reply_add_item(req, describe_for_listing(found.items[i]), err) < 0)
            return -1;
    return reply_end_array(req, 200);
}

static const struct route routes[] = {
    {"GET", "/sandboxes", NEEDS_KEY, TO_READ, list},
    {"GET", "/v2/sandboxes", NEEDS_KEY, TO_READ, list},
    {0},
};

const struct service e2b_list_service = {routes, refuse_plainly};
