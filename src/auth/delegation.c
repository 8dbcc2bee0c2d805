#include "auth/delegation.h"

#include "base/text.h"

#define JWT_HEADER "{\"alg\":\"EdDSA\",\"typ\":\"JWT\",\"ucv\":\"" UCAN_VERSION "\"}"
#define SIGNATURE_TAG "\xed\xa1\x03\x40" /* EdDSA, 64 bytes */
#define SIGNATURE_TAG_LEN 4

static bool read_did(const json_t *value, struct did *did)
{
    auto_buf struct buf bytes = BUF(DID_SIZE);
    return dag_bytes(value, &bytes) && did_from_bytes((struct span){bytes.data, bytes.len}, did);
}

static bool read_signature(const json_t *value, uint8_t *signature)
{
    auto_buf struct buf bytes = BUF(SIGNATURE_TAG_LEN + ED25519_SIGNATURE_LEN);
    if (!dag_bytes(value, &bytes) || bytes.len != bytes.limit ||
        memcmp(bytes.data, SIGNATURE_TAG, SIGNATURE_TAG_LEN) != 0)
        return false;
    memcpy(signature, bytes.data + SIGNATURE_TAG_LEN, ED25519_SIGNATURE_LEN);
    return true;
}

static bool has_proper_types(const struct delegation *delegation)
{
    return json_is_array(delegation->capabilities) && json_is_array(delegation->proofs) &&
           (json_is_null(delegation->expiry) || json_is_integer(delegation->expiry)) &&
           (!delegation->not_before || json_is_integer(delegation->not_before)) &&
           (!delegation->facts || json_is_array(delegation->facts)) &&
           (!delegation->nonce || json_is_string(delegation->nonce));
}

int delegation_read(json_t *block, struct delegation *delegation, struct error *err)
{
    if (!block)
        return error_set(err, ERROR_INVALID, "it links to a UCAN that it does not include");

    const char *version;
    json_t *issuer, *audience, *signature;
    *delegation = (struct delegation){0};
    if (json_unpack(block, "{ss so so so so so so s?o s?o s?o !}", "v", &version, "iss", &issuer,
                    "aud", &audience, "s", &signature, "att", &delegation->capabilities, "prf",
                    &delegation->proofs, "exp", &delegation->expiry, "nbf", &delegation->not_before,
                    "fct", &delegation->facts, "nnc", &delegation->nonce) < 0 ||
        !text_equal(version, UCAN_VERSION) || !has_proper_types(delegation))
        return error_set(err, ERROR_INVALID, "a block is not a UCAN of version " UCAN_VERSION);
    if (!read_did(issuer, &delegation->issuer) || !read_did(audience, &delegation->audience))
        return error_set(err, ERROR_INVALID,
                         "an issuer or an audience is neither an Ed25519 key nor a DID");
    if (!read_signature(signature, delegation->signature))
        return error_set(err, ERROR_INVALID, "the signature of %s is not Ed25519",
                         delegation->issuer.text);
    return 0;
}

int delegation_check_time(const struct delegation *delegation, int64_t now_s, struct error *err)
{
    if (json_is_integer(delegation->expiry) && json_integer_value(delegation->expiry) <= now_s)
        return error_set(err, ERROR_UNAUTHENTICATED, "what %s signed has expired",
                         delegation->issuer.text);
    if (json_integer_value(delegation->not_before) >= now_s)
        return error_set(err, ERROR_UNAUTHENTICATED, "what %s signed is not valid yet",
                         delegation->issuer.text);
    return 0;
}

struct capability {
    const char *ability;
    const char *resource;
    json_t *caveats;
};

static bool read_capability(const struct delegation *delegation, size_t index,
                            struct capability *capability)
{
    capability->caveats = NULL;
    return json_unpack(json_array_get(delegation->capabilities, index), "{ss ss s?o}", "can",
                       &capability->ability, "with", &capability->resource, "nb",
                       &capability->caveats) == 0;
}

bool delegation_claims(const struct delegation *delegation, const char *ability,
                       const char *resource)
{
    struct capability listed;
    for (size_t i = 0; i < json_array_size(delegation->capabilities); i++)
        if (read_capability(delegation, i, &listed) && text_equal(listed.ability, ability) &&
            text_equal(listed.resource, resource))
            return true;
    return false;
}

static bool ability_covers(const char *granted, const char *claimed)
{
    const char *slash = strrchr(granted, '/');
    size_t stem_len = slash ? (size_t)(slash + 1 - granted) : 0;
    return text_equal(granted + stem_len, "*") ? strncmp(granted, claimed, stem_len) == 0
                                               : text_equal(granted, claimed);
}

static bool has_caveats(const struct capability *capability)
{
    const json_t *caveats = capability->caveats;
    return caveats && (!json_is_object(caveats) || json_object_size(caveats) > 0);
}

bool delegation_covers(const struct delegation *delegation, const char *ability,
                       const char *resource)
{
    struct capability listed;
    for (size_t i = 0; i < json_array_size(delegation->capabilities); i++)
        if (read_capability(delegation, i, &listed) && ability_covers(listed.ability, ability) &&
            (text_equal(listed.resource, resource) || text_equal(listed.resource, "ucan:*")) &&
            !has_caveats(&listed))
            return true;
    return false;
}

static void add_base64url(struct buf *out, const char *bytes, size_t len)
{
    auto_buf struct buf standard = BUF(out->limit);
    text_add_base64(&standard, bytes, len);
    out->failed |= standard.failed;
    for (const char *c = buf_str(&standard); *c && *c != '='; c++)
        buf_add(out, *c == '+' ? "-" : *c == '/' ? "_" : c, 1);
}

/* The optional members are left out when they are empty or zero. */
static json_t *payload_of(const struct delegation *delegation)
{
    json_auto_t *proofs = json_array();
    for (size_t i = 0; i < json_array_size(delegation->proofs); i++)
        if (json_array_append(proofs, json_object_get(json_array_get(delegation->proofs, i), "/")) <
            0)
            return NULL;
    return json_pack("{ss ss sO sO sO sO* sO* sO*}", "iss", delegation->issuer.text, "aud",
                     delegation->audience.text, "att", delegation->capabilities, "prf", proofs,
                     "exp", delegation->expiry, "nbf",
                     json_integer_value(delegation->not_before) ? delegation->not_before : NULL,
                     "fct", json_array_size(delegation->facts) ? delegation->facts : NULL, "nnc",
                     json_string_length(delegation->nonce) ? delegation->nonce : NULL);
}

/* The signature is not of the block, but of the JWT that would say the same. */
int delegation_check_signature(const struct delegation *delegation,
                               const struct did_keys *issuers_keys, struct error *err)
{
    json_auto_t *payload = payload_of(delegation);
    auto_buf struct buf json = BUF(MIB), jwt = BUF(MIB);
    dag_write_json(&json, payload);
    add_base64url(&jwt, JWT_HEADER, strlen(JWT_HEADER));
    buf_add_str(&jwt, ".");
    add_base64url(&jwt, json.data, json.len);

    if (json.failed || jwt.failed ||
        !did_keys_signed(issuers_keys, (struct span){jwt.data, jwt.len}, delegation->signature))
        return error_set(err, ERROR_UNAUTHENTICATED, "a signature is not that of %s",
                         delegation->issuer.text);
    return 0;
}
