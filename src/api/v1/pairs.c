/* The operator's management of access-key and secret-key pairs. */
#include "api/services.h"

static json_t *describe(const struct pair *pair)
{
    return json_pack("{ss ss ss ss}", "access_key", pair->access_key, "name", pair->name, "tenant",
                     pair->tenant_name, "created_at", clock_format(pair->created_ms).text);
}

static int create(struct request *req, struct error *err)
{
    const char *name = NULL, *tenant = NULL;
    struct pair pair;
    if (request_read_json(req, JSON_BODY_MAX, err) < 0 ||
        member_check_known(req->body, (const char *[]){"name", "tenant", NULL}, err) < 0 ||
        member_str(req->body, "name", &name, err) < 0 ||
        member_str(req->body, "tenant", &tenant, err) < 0 ||
        pair_create(name, tenant, &pair, err) < 0)
        return -1;
    json_t *reply = describe(&pair);
    json_object_set_new(reply, "secret_key", json_string(pair.secret_key));
    return reply_json(req, 201, reply);
}

static void add_to(const struct pair *pair, void *array)
{
    json_array_append_new(array, describe(pair));
}

static int list(struct request *req, struct error *err)
{
    json_auto_t *pairs = json_array();
    return store_each_pair(NULL, add_to, pairs, err) < 0 ? -1 : reply_json(req, 200, TAKE(pairs));
}

static int remove_pair(struct request *req, struct error *err)
{
    return pair_remove(request_param(req, "pair"), err) < 0 ? -1 : reply_empty(req, 204);
}

static const struct route routes[] = {
    {"POST", "/v1/pairs", NEEDS_OPERATOR, BY_ACCESS, create},
    {"GET", "/v1/pairs", NEEDS_OPERATOR, BY_ACCESS, list},
    {"DELETE", "/v1/pairs/{pair}", NEEDS_OPERATOR, BY_ACCESS, remove_pair},
    {0},
};

const struct service v1_pairs_service = {routes, refuse_plainly};
