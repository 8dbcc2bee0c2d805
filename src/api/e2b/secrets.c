/* E2B's secrets. No route gives a value back. */
#include "api/page.h"
#include "api/services.h"
#include "base/text.h"
#include "egress/secret.h"

static json_t *describe(const struct secret_row *row, bool with_placeholder)
{
    return json_pack("{ss ss sI so ss ss sb so*}", "secretID", row->id, "name", row->name,
                     "currentVersion", row->version, "metadata", json_loads(row->metadata, 0, NULL),
                     "createdAt", clock_format(row->created_ms).text, "updatedAt",
                     clock_format(row->updated_ms).text, "randomizedPlaceholder",
                     !text_equal(row->handle, row->name), "placeholder",
                     with_placeholder ? json_sprintf(SECRET_OPENING "%s}", row->handle) : NULL);
}

static int write_out(const struct secret_row *row, void *context, struct error *err)
{
    struct request *req = context;
    const char *asked = request_query(req, "includePlaceholder");
    bool is_wanted = !asked || !text_equal(asked, "false");
    json_append(&req->http->out, describe(row, is_wanted && key_holds(&req->key, TO_WORK)));
    return 0;
}

/* The parser's complaint ends by quoting the body, and errors end up in callers' logs. */
static int read_body(struct request *req, struct error *err)
{
    if (request_read_json(req, JSON_BODY_MAX, err) >= 0)
        return 0;
    char *quotation = strstr(err->message, " near '");
    if (quotation)
        *quotation = '\0';
    return -1;
}

static int read_spec(struct request *req, const char *const *known, struct secret_spec *spec,
                     struct error *err)
{
    if (read_body(req, err) < 0 || member_check_known(req->body, known, err) < 0 ||
        member_str(req->body, "name", &spec->name, err) < 0 ||
        member_str(req->body, "value", &spec->value, err) < 0 ||
        member_strings(req->body, "metadata", JSON_OBJECT, &spec->metadata, err) < 0)
        return -1;
    return member_bool(req->body, "randomizedPlaceholder", &spec->randomized, err);
}

static int create(struct request *req, struct error *err)
{
    static const char *const known[] = {"name", "value", "metadata", "randomizedPlaceholder", NULL};
    struct secret_spec spec = {0};
    if (read_spec(req, known, &spec, err) < 0 ||
        secret_create(req->tenant, &spec, write_out, req, err) < 0)
        return -1;
    return reply_written(req, 201);
}

static int update(struct request *req, struct error *err)
{
    struct secret_spec spec = {.name = request_param(req, "secret")};
    if (read_spec(req, (const char *[]){"value", "metadata", NULL}, &spec, err) < 0 ||
        secret_update(req->tenant, &spec, write_out, req, err) < 0)
        return -1;
    return reply_written(req, 200);
}

static int get(struct request *req, struct error *err)
{
    return store_find_secret(req->tenant, request_param(req, "secret"), write_out, req, err) < 0
               ? -1
               : reply_written(req, 200);
}

static int add_to_page(const struct secret_row *row, void *page, struct error *err)
{
    return page_add(page, row->number,
                    describe(row, key_holds(&((struct page *)page)->req->key, TO_WORK)), err);
}

static int list(struct request *req, struct error *err)
{
    struct page page;
    if (page_begin(req, &page, err) < 0 ||
        store_each_secret(req->tenant, page.token, page.room + 1, add_to_page, &page, err) < 0)
        return -1;
    return reply_end_array(req, 200);
}

static int destroy(struct request *req, struct error *err)
{
    return store_delete_secret(req->tenant, request_param(req, "secret"), err) < 0
               ? -1
               : reply_empty(req, 204);
}

static const struct route routes[] = {
    {"POST", "/secrets", NEEDS_KEY, TO_MANAGE, create},
    {"GET", "/secrets", NEEDS_KEY, TO_READ, list},
    {"GET", "/secrets/{secret}", NEEDS_KEY, TO_READ, get},
    {"POST", "/secrets/{secret}", NEEDS_KEY, TO_MANAGE, update},
    {"DELETE", "/secrets/{secret}", NEEDS_KEY, TO_MANAGE, destroy},
    {0},
};

const struct service e2b_secrets_service = {routes, refuse_plainly};
