/* Letting another key attach to one sandbox for a time. */
#include "api/services.h"
#include "api/v1/keys.h"
#include "base/random.h"
#include "base/text.h"
#include "sandbox/journal.h"
#include "sandbox/permit.h"

/* Only a key's id is shown, as it may be another tenant's. */
static json_t *describe(const struct grant_row *row)
{
    return json_pack("{ss ss ss? ss? ss ss ss}", "id", row->id, "sandbox", row->sandbox, "key",
                     row->grantee, "kind", row->kind, "granted_by", row->grantor, "created_at",
                     clock_format(row->created_ms).text, "expires_at",
                     clock_format(row->expires_ms).text);
}

static int read_terms(struct request *req, struct grant_row *row, struct key *grantee,
                      struct error *err)
{
    const char *key = NULL;
    int64_t ttl_s = 0;
    if (request_read_json(req, JSON_BODY_MAX, err) < 0 ||
        member_check_only(req->body, (const char *[]){"key", "kind", "ttl_seconds", NULL}, err) <
            0 ||
        member_str(req->body, "key", &key, err) < 0 ||
        member_str(req->body, "kind", &row->kind, err) < 0 ||
        member_int(req->body, "ttl_seconds", 1, KEY_TTL_MAX_S, &ttl_s, err) < 0)
        return -1;
    if (!ttl_s || !key == !row->kind)
        return error_set(err, ERROR_INVALID,
                         "a grant has \"ttl_seconds\", and either \"key\" or \"kind\"");
    row->created_ms = clock_now_ms();
    row->expires_ms = MIN(row->created_ms + ttl_s * 1000, req->key.expires_ms);
    row->grantee = key ? grantee->id : NULL;
    return key ? key_find(key, req->tenant, grantee, err) : rights_check_kind(row->kind, err);
}

static int create(struct request *req, struct error *err)
{
    const struct sandbox_info *info = sandbox_info(req->subject);
    if (spec_needs_operator(&info->spec))
        return error_set(err, ERROR_FORBIDDEN,
                         "this sandbox reaches the host, by its profile or a folder, so it is for "
                         "the operator's key alone");
    if (req->is_visit) /* a grant to a kind is to the keys of its grantor's own tenant */
        return error_set(
            err, ERROR_FORBIDDEN,
            "a grant must come from a key of the sandbox's own tenant: make one there");

    char id[GRANT_ID_LEN + 1];
    random_text(id, GRANT_ID_LEN, TEXT_LOWER TEXT_DIGITS);
    struct key grantee;
    struct grant_row row = {id, info->id, .grantor = req->key.id};
    if (read_terms(req, &row, &grantee, err) < 0 || store_add_grant(&row, err) < 0)
        return -1;
    journal_note(req->subject, "grant %s lets %s %s attach until %s", id,
                 row.kind ? "keys of kind" : "the key", row.kind ? row.kind : row.grantee,
                 clock_format(row.expires_ms).text);
    return reply_json(req, 201, describe(&row));
}

static int add_to_reply(const struct grant_row *row, void *req, struct error *err)
{
    return reply_add_item(req, describe(row), err);
}

static int list(struct request *req, struct error *err)
{
    reply_begin_array(req, NULL);
    return store_each_grant(sandbox_info(req->subject)->id, add_to_reply, req, err) < 0
               ? -1
               : reply_end_array(req, 200);
}

static int revoke_grant(struct request *req, struct error *err)
{
    const char *id = request_param(req, "grant");
    if (store_delete_grant(sandbox_info(req->subject)->id, id, err) < 0)
        return -1;
    passes_review();
    journal_note(req->subject, "grant %s revoked", id);
    return reply_empty(req, 204);
}

static const struct route routes[] = {
    {"POST", "/v1/sandboxes/{id}/grants", NEEDS_KEY, TO_CONTROL, create},
    {"GET", "/v1/sandboxes/{id}/grants", NEEDS_KEY, TO_CONTROL, list},
    {"DELETE", "/v1/sandboxes/{id}/grants/{grant}", NEEDS_KEY, TO_CONTROL, revoke_grant},
    {0},
};

const struct service v1_grants_service = {routes, refuse_plainly};
