/* The operator's management of API keys, and what any key may learn of itself. */
#include "api/v1/keys.h"

#include "api/services.h"

static json_t *describe(const struct key *key)
{
    json_t *described = json_pack(
        "{ss ss ss sb ss ss?}", "id", key->id, "name", key->name, "tenant", key->tenant_name,
        "operator", key->is_operator, "created_at", clock_format(key->created_ms).text,
        "expires_at", key->expires_ms == NEVER ? NULL : clock_format(key->expires_ms).text);
    json_object_update_new(described, rights_describe(&key->rights));
    return described;
}

int keys_reply_with_new(struct request *req, const struct key_spec *spec, struct error *err)
{
    struct key key;
    struct key_secret secret;
    if (key_create(spec, &key, &secret, err) < 0)
        return -1;
    json_t *reply = describe(&key);
    json_object_set_new(reply, "key", json_string(secret.text));
    return reply_json(req, 201, reply);
}

static int create(struct request *req, struct error *err)
{
    static const char *const known[] = {"name",  "tenant",   "ttl_seconds", "kind",
                                        "holds", "profiles", "templates",   NULL};
    struct rights rights;
    const char *name = NULL, *tenant = NULL;
    int64_t ttl_s = 0;
    if (request_read_json(req, JSON_BODY_MAX, err) < 0 ||
        member_check_only(req->body, known, err) < 0 || rights_read(req->body, &rights, err) < 0 ||
        member_str(req->body, "name", &name, err) < 0 ||
        member_str(req->body, "tenant", &tenant, err) < 0 ||
        member_int(req->body, "ttl_seconds", 1, KEY_TTL_MAX_S, &ttl_s, err) < 0)
        return -1;

    return keys_reply_with_new(
        req, &(struct key_spec){name, tenant, NULL, keys_expiry_after(ttl_s), &rights}, err);
}

static void add_to(const struct key *key, void *array)
{
    json_array_append_new(array, describe(key));
}

int keys_reply_with_list(struct request *req, const char *pair, struct error *err)
{
    json_auto_t *keys = json_array();
    return store_each_key(pair, add_to, keys, err) < 0 ? -1 : reply_json(req, 200, TAKE(keys));
}

static int list(struct request *req, struct error *err)
{
    return keys_reply_with_list(req, NULL, err);
}

static int remove_key(struct request *req, struct error *err)
{
    if (key_remove(request_param(req, "key"), err) < 0)
        return -1;
    passes_review();
    return reply_empty(req, 204);
}

static int whoami(struct request *req, struct error *err)
{
    return reply_json(req, 200, describe(&req->key));
}

static const struct route routes[] = {
    {"POST", "/v1/keys", NEEDS_OPERATOR, BY_ACCESS, create},
    {"GET", "/v1/keys", NEEDS_OPERATOR, BY_ACCESS, list},
    {"DELETE", "/v1/keys/{key}", NEEDS_OPERATOR, BY_ACCESS, remove_key},
    {"GET", "/v1/whoami", NEEDS_KEY, TO_READ, whoami},
    {0},
};

const struct service v1_keys_service = {routes, refuse_plainly};
