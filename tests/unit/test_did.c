#include "unit.h"

#include "auth/did.h"
#include "base/text.h"

/* One key, in three forms. */
#define MULTIBASE "z6Mkk5J8Z1wDwSrL6goQ97hWkqq3wp5YeBzPWXiLaKxs9krK"
#define HEX "5385b3af1c565b67cf48f12d972a843480d75abfeec1f0e08f6d87fade494bf8"
#define BASE58 "6d35xmgnbuMrzBxhTYjfukH48EohEJk2pWoQk3zrEY4w"

TEST(any_key_is_read_back_from_its_did)
{
    for (int round = 0; round < ROUNDS; round++) {
        char tagged[2 + ED25519_KEY_LEN] = "\xed\x01";
        for (size_t i = 2; i < sizeof tagged; i++)
            tagged[i] = (char)(round < 2 ? -round : (int)any_below(256));
        struct error err;
        struct did did;
        struct did_keys keys;
        assert_true(did_from_bytes((struct span){tagged, sizeof tagged}, &did));
        assert_non_null(text_after(did.text, "did:key:z6Mk"));
        assert_int_equal(did_read_key(did.text, &keys, &err), 0);
        assert_memory_equal(keys.items[0], tagged + 2, ED25519_KEY_LEN);
    }
}

TEST(a_key_has_only_one_did)
{
    static const char *const others[] = {
        "did:key:z16Mkk5J8Z1wDwSrL6goQ97hWkqq3wp5YeBzPWXiLaKxs9krK", "did:key:" MULTIBASE "1",
        ("did:key:z" BASE58), "did:key:z"};
    foreach_case (did, others) {
        struct error err;
        assert_error(did_read_key(*did, &(struct did_keys){0}, &err), err, ERROR_INVALID,
                     "Ed25519");
    }
}

TEST(only_plain_text_is_a_did)
{
    static const char *const bad[] = {
        "did:",        "did:web",     "did:web:",    "did::x",     "did:Web:x",
        "did:web:a/b", "did:web:a#k", "did:web:a\n", "did:web:a~b"};
    foreach_case (text, bad)
        assert_false(did_is_valid(*text));
    assert_true(did_is_valid("did:web:a.example%3A8443:users:b_c-d"));
}

TEST(a_did_web_and_its_url_lead_to_each_other)
{
    static const struct {
        const char *did, *url;
    } cases[] = {
        {"did:web:a.example", "https://a.example/.well-known/did.json"},
        {"did:web:a.example%3A8443:u:b", "https://a.example:8443/u/b/did.json"},
        {"did:web:localhost%3A81", "http://localhost:81/.well-known/did.json"},
        {"did:web:%5B%3A%3A1%5D", "http://[::1]/.well-known/did.json"},
        {"did:web:localhost.example", "https://localhost.example/.well-known/did.json"},
        {"did:web:localhost%3A1%40a.example", ""},
        {"did:web:a.example%2Fb", ""},
        {"did:web::b", ""},
    };
    foreach_case (row, cases) {
        struct error err;
        auto_buf struct buf url = BUF(KIB);
        assert_int_equal(did_web_url(row->did, &url, &err), *row->url ? 0 : -1);
        assert_string_equal(buf_str(&url), row->url);
    }
    assert_string_equal(did_of_server("https://a.example").text, "did:web:a.example");
    assert_string_equal(did_of_server("http://[::1]:81").text, "did:web:%5B%3A%3A1%5D%3A81");
}

TEST(a_document_yields_its_ed25519_keys_and_no_others)
{
    static const struct {
        const char *did, *id, *type, *member, *value;
        bool usable;
    } cases[] = {
        {"did:web:a", "#k", "Ed25519VerificationKey2020", "publicKeyMultibase", MULTIBASE, true},
        {"did:web:a", "#k", "X25519KeyAgreementKey2020", "publicKeyMultibase", MULTIBASE, false},
        {"did:web:a", "#k", "Ed25519VerificationKey2020", "publicKeyHex", HEX, false},
        {"did:ixo:a", "#k", "Ed25519VerificationKey2018", "publicKeyMultibase", MULTIBASE, true},
        {"did:ixo:a", "#k", "Ed25519VerificationKey2018", "publicKeyMultibase", "z" BASE58, true},
        {"did:ixo:a", "#k", "JsonWebKey2020", "publicKeyBase58", BASE58, true},
        {"did:ixo:a", "#signing", "Other", "publicKeyHex", HEX, true},
        {"did:ixo:a", "#signing", "Other", "publicKeyHex", "02" HEX, false},
        {"did:ixo:a", "#k", "EcdsaSecp256k1VerificationKey2019", "publicKeyHex", HEX, false},
    };
    foreach_case (row, cases) {
        struct error err;
        struct did_keys keys;
        char hex[2 * ED25519_KEY_LEN + 1];
        json_auto_t *document =
            json_pack("{ss s[n{ss ss ss}]}", "id", row->did, "verificationMethod", "id", row->id,
                      "type", row->type, row->member, row->value);
        assert_error(did_read_document("did:web:b", document, &keys, &err), err, ERROR_NOT_FOUND,
                     "no document with that id");
        assert_int_equal(did_read_document(row->did, document, &keys, &err), row->usable ? 0 : -1);
        if (row->usable) {
            text_hex(keys.items[0], ED25519_KEY_LEN, hex);
            assert_string_equal(hex, HEX);
        }
    }
}
