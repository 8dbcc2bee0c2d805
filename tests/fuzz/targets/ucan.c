/* UCANs, and what they are made of: CAR files, DAG-CBOR and DIDs. */
#include "fuzz.h"

#include "auth/car.h"
#include "auth/ucan.h"
#include "http/digest.h"

/* The corpus has one chain with good signatures: from USER by way of ORACLE. */
#define USER "did:key:z6Mkk5J8Z1wDwSrL6goQ97hWkqq3wp5YeBzPWXiLaKxs9krK"
#define ORACLE "did:key:z6MkoX8tLsUspW5CHHD5ji9TTgu2esP12dojpRnaPCEAB4Ai"

#define BLOCKS_MAX 10
#define CID_PREFIX "\x01\x71\x12\x20"

static int resolve(const char *did, struct did_keys *keys, void *context, struct error *err)
{
    fuzz_fail(__FILE__, __LINE__, "only a DID that a good signature has named is looked up");
}

static void verify(const char *token)
{
    json_auto_t *trusted = json_pack("[s]", USER);
    const struct ucan_policy policy = {.audience = "did:web:sandbox.example",
                                       .ability = "sandbox/*",
                                       .resource = "ixo:sandbox",
                                       .trusted = trusted,
                                       .now_s = 2000000000,
                                       .resolve = resolve};
    struct ucan_caller caller;
    struct error err;
    if (ucan_verify(token, &policy, &caller, &err) < 0)
        CHECK(err.kind == ERROR_UNAUTHENTICATED);
    else
        CHECK(text_equal(caller.root.text, USER) && text_equal(caller.invoker.text, ORACLE));
}

static void read_car(struct span input)
{
    auto_buf struct buf token = FUZZ_BUF;
    text_add_base64(&token, input.bytes, input.len);
    verify(buf_str(&token));

    auto_car struct car car = {0};
    struct error err;
    if (car_read(input, &car, &err) < 0)
        CHECK(err.kind == ERROR_INVALID);
}

static void add_section(struct buf *car, const struct buf *section)
{
    size_t len = section->len;
    for (; len >= 0x80; len >>= 7)
        buf_add(car, &(uint8_t){(uint8_t)(len | 0x80)}, 1);
    buf_add(car, &(uint8_t){(uint8_t)len}, 1);
    buf_add(car, buf_str(section), section->len);
}

static void add_linked(struct buf *out, struct span text, const struct digest digests[BLOCKS_MAX])
{
    while (text.len > 0) {
        const struct span plain = fuzz_take(&text, "<>");
        buf_add(out, plain.bytes, plain.len);
        if (text.len == 0)
            return;
        buf_add(out, "\xd8\x2a\x58\x25\0" CID_PREFIX, 9);
        buf_add(out, digests[(uint8_t)(*text.bytes - '0') % BLOCKS_MAX].bytes, 32);
        text = (struct span){text.bytes + 1, text.len - 1};
    }
}

/* No mutation would get past the hashes, so this makes the archive. "||" parts the blocks, of which
 * the last is the header, and "<>3" is a link to the fourth. */
static void read_blocks(struct span input)
{
    struct digest digests[BLOCKS_MAX] = {0};
    auto_buf struct buf blocks = FUZZ_BUF, block = FUZZ_BUF, car = FUZZ_BUF;
    for (size_t i = 0; i < BLOCKS_MAX; i++) {
        buf_clear(&block);
        add_linked(&block, fuzz_take(&input, "||"), digests);
        if (input.len == 0)
            break;
        digests[i] = digest_of(buf_str(&block), block.len);
        auto_buf struct buf section = FUZZ_BUF;
        buf_add_str(&section, CID_PREFIX);
        buf_add(&section, digests[i].bytes, sizeof digests[i].bytes);
        buf_add(&section, buf_str(&block), block.len);
        add_section(&blocks, &section);
    }
    add_section(&car, &block);
    buf_add(&car, buf_str(&blocks), blocks.len);
    read_car(span_of(&car));
}

/* What is signed must mean what was read. */
static void read_cbor(struct span input)
{
    struct error err;
    json_auto_t *value = dag_read_cbor(input, &err);
    if (!value)
        return;
    auto_buf struct buf text = FUZZ_BUF;
    dag_write_json(&text, value);
    json_auto_t *again = json_loadb(buf_str(&text), text.len, JSON_DECODE_ANY, NULL);
    CHECK(json_equal(value, again));
}

/* A DID on a line, and then its document. */
static void read_did(struct span input)
{
    struct did did;
    if (did_from_bytes(input, &did))
        CHECK(did_is_valid(did.text));

    auto_free char *text = fuzz_string(fuzz_take(&input, "\n"));
    if (!did_is_valid(text))
        return;
    struct error err;
    struct did_keys keys;
    auto_buf struct buf url = FUZZ_BUF;
    json_auto_t *document = json_read_object(input.bytes, input.len, &err);
    if (text_after(text, "did:web:") && did_web_url(text, &url, &err) == 0)
        CHECK(text_after(url.data, "http") && !strpbrk(url.data, "@?#\\ \r\n"));
    if ((text_after(text, "did:key:") ? did_read_key(text, &keys, &err)
                                      : did_read_document(text, document, &keys, &err)) == 0)
        CHECK(keys.count >= 1 && keys.count <= DID_KEYS_MAX);
}

FUZZ_TARGET("ucan", {'a', read_car}, {'b', read_blocks}, {'c', read_cbor}, {'d', read_did})
