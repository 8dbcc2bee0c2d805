#include "auth/did.h"

#include <openssl/err.h>
#include <openssl/evp.h>

#include "base/text.h"

#define ALPHANUMERIC TEXT_LOWER TEXT_UPPER TEXT_DIGITS
#define BASE58 "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz"

/* Multicodec tags, which say what the bytes after them are. */
#define TAG_LEN 2
#define TAG_ED25519 "\xed\x01"
#define TAG_DID "\x9d\x1a"

#define TAGGED_KEY_LEN (TAG_LEN + ED25519_KEY_LEN)
#define TAGGED_KEY_DIGITS 47 /* in base 58, whatever the key */

DEFINE_RELEASE(release_key, EVP_PKEY *, EVP_PKEY_free)
DEFINE_RELEASE(release_verifier, EVP_MD_CTX *, EVP_MD_CTX_free)

/* Does number = number * factor + addend, on big-endian digits. Returns what does not fit. */
static unsigned multiply_add(uint8_t *digits, size_t count, unsigned base, unsigned factor,
                             unsigned addend)
{
    while (count-- > 0) {
        addend += digits[count] * factor;
        digits[count] = (uint8_t)(addend % base);
        addend /= base;
    }
    return addend;
}

static void spell_key(const uint8_t *tagged, struct did *did)
{
    uint8_t digits[TAGGED_KEY_DIGITS] = {0};
    for (size_t i = 0; i < TAGGED_KEY_LEN; i++)
        multiply_add(digits, sizeof digits, 58, 256, tagged[i]);

    *did = (struct did){"did:key:z"};
    char *to = strchr(did->text, '\0');
    for (size_t i = 0; i < sizeof digits; i++)
        to[i] = BASE58[digits[i]];
}

/* Whether the text stands for exactly `len` bytes. Each leading zero byte is written as a '1'. */
static bool decode_base58(const char *text, uint8_t *bytes, size_t len)
{
    memset(bytes, 0, len);
    for (const char *at = text; *at; at++) {
        const char *digit = strchr(BASE58, *at);
        if (!digit || multiply_add(bytes, len, 256, 58, (unsigned)(digit - BASE58)))
            return false;
    }
    size_t zeros = 0;
    while (zeros < len && bytes[zeros] == 0)
        zeros++;
    return strspn(text, "1") == zeros;
}

bool did_is_valid(const char *text)
{
    const char *method = text_after(text, "did:");
    size_t method_len = method ? strspn(method, TEXT_LOWER TEXT_DIGITS) : 0;
    return method_len > 0 && method[method_len] == ':' && method[method_len + 1] &&
           text_made_of(text, ALPHANUMERIC ".-_:%", DID_SIZE - 1);
}

bool did_from_bytes(struct span bytes, struct did *did)
{
    if (bytes.len == TAGGED_KEY_LEN && memcmp(bytes.bytes, TAG_ED25519, TAG_LEN) == 0) {
        spell_key((const uint8_t *)bytes.bytes, did);
        return true;
    }
    return bytes.len > TAG_LEN && memcmp(bytes.bytes, TAG_DID, TAG_LEN) == 0 &&
           !memchr(bytes.bytes, '\0', bytes.len) &&
           text_format(did->text, sizeof did->text, "did:%.*s", (int)bytes.len - TAG_LEN,
                       bytes.bytes + TAG_LEN) &&
           did_is_valid(did->text);
}

struct did did_of_server(const char *url)
{
    struct did did;
    auto_buf struct buf host = BUF(KIB);
    text_percent_encode(&host, strrchr(url, '/') + 1);
    text_format(did.text, sizeof did.text, "did:web:%s", buf_str(&host));
    return did;
}

static bool is_loopback(const char *host)
{
    static const char *const names[] = {"localhost", "127.0.0.1", "[::1]"};
    for (size_t i = 0; i < COUNT(names); i++) {
        const char *port = text_after(host, names[i]);
        if (port && (!*port || *port == ':'))
            return true;
    }
    return false;
}

int did_web_url(const char *did, struct buf *url, struct error *err)
{
    char parts[DID_SIZE], *path = parts;
    text_format(parts, sizeof parts, "%s", text_after(did, "did:web:"));
    char *host = strsep(&path, ":");
    if (!text_percent_decode(host, false) || !text_made_of(host, ALPHANUMERIC ".-:[]", SIZE_MAX))
        return error_set(err, ERROR_INVALID, "it names no host");

    buf_printf(url, "%s://%s%s", is_loopback(host) ? "http" : "https", host,
               path ? "" : "/.well-known");
    for (const char *segment; (segment = strsep(&path, ":"));)
        buf_printf(url, "/%s", segment);
    buf_add_str(url, "/did.json");
    return buf_check(url, "its URL", err);
}

static bool read_tagged_key(const char *base58, uint8_t *key)
{
    uint8_t tagged[TAGGED_KEY_LEN];
    if (!decode_base58(base58, tagged, sizeof tagged) || memcmp(tagged, TAG_ED25519, TAG_LEN) != 0)
        return false;
    memcpy(key, tagged + TAG_LEN, ED25519_KEY_LEN);
    return true;
}

int did_read_key(const char *did, struct did_keys *keys, struct error *err)
{
    const char *base58 = text_after(did, "did:key:z");
    keys->count = base58 && read_tagged_key(base58, keys->items[0]);
    return keys->count ? 0 : error_set(err, ERROR_INVALID, "it is not an Ed25519 key");
}

static const char *text_of(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

static bool read_web_method(const json_t *method, uint8_t *key)
{
    const char *base58 = text_after(text_of(method, "publicKeyMultibase"), "z");
    return strstr(text_of(method, "type"), "Ed25519") && base58 && read_tagged_key(base58, key);
}

static bool read_hex_key(const char *hex, uint8_t *key)
{
    size_t len = 0;
    bool read = OPENSSL_hexstr2buf_ex(key, ED25519_KEY_LEN, &len, hex, '\0');
    ERR_clear_error();
    return read && len == ED25519_KEY_LEN;
}

/* The chain's documents are loose about a key's type and form. */
static bool read_ixo_method(const json_t *method, uint8_t *key)
{
    const char *type = text_of(method, "type");
    if (!strstr(type, "Ed25519") && !text_equal(type, "JsonWebKey2020") &&
        !strstr(text_of(method, "id"), "signing"))
        return false;
    const char *base58 = text_after(text_of(method, "publicKeyMultibase"), "z");
    if (!base58)
        base58 = text_of(method, "publicKeyBase58");
    return read_tagged_key(base58, key) || decode_base58(base58, key, ED25519_KEY_LEN) ||
           read_hex_key(text_of(method, "publicKeyHex"), key);
}

int did_read_document(const char *did, const json_t *document, struct did_keys *keys,
                      struct error *err)
{
    if (!text_equal(text_of(document, "id"), did))
        return error_set(err, ERROR_NOT_FOUND, "there is no document with that id");

    bool (*read_method)(const json_t *, uint8_t *) =
        text_after(did, "did:ixo:") ? read_ixo_method : read_web_method;
    const json_t *methods = json_object_get(document, "verificationMethod");
    keys->count = 0;
    for (size_t i = 0; i < json_array_size(methods) && keys->count < DID_KEYS_MAX; i++)
        keys->count += read_method(json_array_get(methods, i), keys->items[keys->count]);
    return keys->count ? 0 : error_set(err, ERROR_NOT_FOUND, "its document has no Ed25519 key");
}

static bool key_signed(const uint8_t *bytes, struct span message, const uint8_t *signature)
{
    AUTO(release_key)
    EVP_PKEY *key = EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, NULL, bytes, ED25519_KEY_LEN);
    AUTO(release_verifier) EVP_MD_CTX *verifier = EVP_MD_CTX_new();
    bool good = key && verifier && EVP_DigestVerifyInit(verifier, NULL, NULL, NULL, key) == 1 &&
                EVP_DigestVerify(verifier, signature, ED25519_SIGNATURE_LEN,
                                 (const uint8_t *)message.bytes, message.len) == 1;
    ERR_clear_error(); /* or this thread's next TLS call would take the failure for its own */
    return good;
}

bool did_keys_signed(const struct did_keys *keys, struct span message,
                     const uint8_t signature[ED25519_SIGNATURE_LEN])
{
    for (size_t i = 0; i < keys->count; i++)
        if (key_signed(keys->items[i], message, signature))
            return true;
    return false;
}
