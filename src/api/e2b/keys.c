/* Minting API keys with a pair. Experimental: of the service that this follows, only ttl_seconds
 * and expires_at are published. */
#include "api/v1/keys.h"
#include "api/services.h"

static int mint(struct request *req, struct error *err)
{
    const char *name = req->pair.name, *expiry = NULL;
    int64_t ttl_s = 0;
    if (member_str(req->body, "name", &name, err) < 0 ||
        member_str(req->body, "expires_at", &expiry, err) < 0 ||
        member_int(req->body, "ttl_seconds", 0, KEY_TTL_MAX_S, &ttl_s, err) < 0)
        return -1;

    struct key_spec spec = {name, req->pair.tenant_name, req->pair.access_key,
                            keys_expiry_after(ttl_s), NULL};
    if (expiry &&
        (ttl_s || !clock_parse(expiry, &spec.expires_ms) || spec.expires_ms <= clock_now_ms()))
        return error_set(err, ERROR_INVALID,
                         "\"expires_at\" must be a future time such as 2031-01-31T12:00:00Z, and "
                         "cannot go with \"ttl_seconds\"");
    return keys_reply_with_new(req, &spec, err);
}

static int list(struct request *req, struct error *err)
{
    return keys_reply_with_list(req, req->pair.access_key, err);
}

static const struct route routes[] = {
    {"POST", "/e2b/keys", NEEDS_PAIR, BY_ACCESS, mint},
    {"GET", "/e2b/keys", NEEDS_PAIR, BY_ACCESS, list},
    {0},
};

const struct service e2b_keys_service = {routes, refuse_plainly};
