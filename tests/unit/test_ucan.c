#include "unit.h"

#include "auth/ucan.h"
#include "base/text.h"
#include "http/digest.h"

/* Minted by ucanto. USER delegates without expiry to ORACLE, which invokes SERVER until EXPIRY_S.
 */
static const char token[] =
    "OqJlcm9vdHOB2CpYJQABcRIgFhV+fK0hq5dPcow8KiF+8V0Z7+RuPNWroEGbwD0LfNpndmVyc2lvbgH0AQFxEiAnWr6U"
    "SEYRjbo5/NOz/32aDgEXUe2FPoShLMKFOhEbaKdhc1hE7aEDQE6bxiC7fMNaaIg0Lj4IGnUFJhACoKiM3TfAlCqswTUr"
    "6XGcCMa80q6pq9czK++N23x8o8M3l5UdByGnbc4omAJhdmUwLjkuMWNhdHSBomNjYW5pc2FuZGJveC8qZHdpdGhraXhv"
    "OnNhbmRib3hjYXVkWCLtAYa3aQ2C6TNRWV+jLdWVCC6/wlyaEhvG1dA1htuwwtSfY2V4cPZjaXNzWCLtAVOFs68cVltn"
    "z0jxLZcqhDSA11q/7sHw4I9th/reSUv4Y3ByZoCiAgFxEiB0MEnBhupcFZBToPvZoclaRC4n1/AH3QzQJkK9V8yaVqhh"
    "c1hE7aEDQGwTH8UXrgPbG+yxZG8Zf8pWuS2N/xC3h6gP55fBVOdKCebdbPbKNe1cljrWQo3TwWNKWwGAL+K7cUD9SZFc"
    "HgthdmUwLjkuMWNhdHSBomNjYW5pc2FuZGJveC8qZHdpdGhraXhvOnNhbmRib3hjYXVkVZ0ad2ViOnNhbmRib3guZXhh"
    "bXBsZWNleHAa9IZXAGNmY3SBoWVub25jZWJuMWNpc3NYIu0BhrdpDYLpM1FZX6Mt1ZUILr/CXJoSG8bV0DWG27DC1J9j"
    "cHJmgdgqWCUAAXESICdavpRIRhGNujn807P/fZoOARdR7YU+hKEswoU6ERtoWQFxEiAWFX58rSGrl09yjDwqIX7xXRnv"
    "5G481augQZvAPQt82qFqdWNhbkAwLjkuMdgqWCUAAXESIHQwScGG6lwVkFOg+9mhyVpELifX8AfdDNAmQr1XzJpW";

#define USER "did:key:z6Mkk5J8Z1wDwSrL6goQ97hWkqq3wp5YeBzPWXiLaKxs9krK"
#define ORACLE "did:key:z6MkoX8tLsUspW5CHHD5ji9TTgu2esP12dojpRnaPCEAB4Ai"
#define SERVER "did:web:sandbox.example"
#define EXPIRY_S 4102444800

/* Where the data of the proof, the invocation and the root are. Each follows its own hash. */
static const struct block {
    size_t at, len;
} blocks[] = {{97, 208}, {343, 254}, {634, 53}};

#define HASH_LEN 32

static int resolve_nothing(const char *did, struct did_keys *keys, void *context, struct error *err)
{
    fail_msg("%s was looked up", did);
    return -1;
}

static const struct ucan_policy usual = {.audience = SERVER,
                                         .ability = "sandbox/*",
                                         .resource = "ixo:sandbox",
                                         .now_s = EXPIRY_S - 1,
                                         .resolve = resolve_nothing};

static struct ucan_caller caller;

static int verify(const char *text, struct ucan_policy policy, const char *trusted,
                  struct error *err)
{
    json_auto_t *list = json_pack("[ss]", "did:web:other.example", trusted);
    policy.trusted = list;
    return ucan_verify(text, &policy, &caller, err);
}

static void assert_refused(const struct buf *car, const char *trusted, const char *words)
{
    struct error err;
    auto_buf struct buf text = BUF(MIB);
    text_add_base64(&text, car->data, car->len);
    assert_error(verify(buf_str(&text), usual, trusted, &err), err, ERROR_UNAUTHENTICATED, words);
}

static struct buf decoded_token(void)
{
    struct buf car = BUF(MIB);
    assert_true(text_decode_base64(&car, token, strlen(token)));
    return car;
}

/* Makes the CIDs fit the blocks again, so that only a signature can tell of a change. */
static void mend_hashes(struct buf *car)
{
    foreach_case (block, blocks) {
        char old[HASH_LEN], *end = car->data + car->len;
        memcpy(old, car->data + block->at - HASH_LEN, HASH_LEN);
        const struct digest digest = digest_of(car->data + block->at, block->len);
        for (char *at = car->data; (at = memmem(at, (size_t)(end - at), old, HASH_LEN)); at++)
            memcpy(at, digest.bytes, HASH_LEN);
    }
}

TEST(trusting_either_end_admits_a_chain_any_number_of_times)
{
    static const char *const ends[] = {USER, ORACLE, USER};
    foreach_case (end, ends) {
        struct error err;
        assert_int_equal(verify(token, usual, *end, &err), 0);
        assert_string_equal(caller.root.text, USER);
        assert_string_equal(caller.invoker.text, ORACLE);
        assert_int_equal(caller.root_is_trusted, text_equal(*end, USER));
    }
}

TEST(a_good_token_is_refused_by_another_policy)
{
    struct error err;
    struct ucan_policy later = usual, elsewhere = usual, stricter = usual, unrelated = usual;
    later.now_s = EXPIRY_S;
    elsewhere.audience = SERVER ".org";
    stricter.ability = "*";
    unrelated.resource = "ixo:skills";
    assert_error(verify(token, usual, SERVER, &err), err, ERROR_UNAUTHENTICATED, "ucan.trusted");
    assert_error(verify(token, later, USER, &err), err, ERROR_UNAUTHENTICATED, "has expired");
    assert_error(verify(token, elsewhere, USER, &err), err, ERROR_UNAUTHENTICATED, "addressed to");
    assert_error(verify(token, stricter, USER, &err), err, ERROR_UNAUTHENTICATED, "must invoke");
    assert_error(verify(token, unrelated, USER, &err), err, ERROR_UNAUTHENTICATED, "must invoke");
}

TEST(a_changed_block_fails_its_hash_and_then_its_signature)
{
    auto_buf struct buf car = decoded_token(), original = decoded_token();
    mend_hashes(&car);
    assert_same_bytes(&car, &original);

    char *nonce = memmem(car.data, car.len, "noncebn1", 8);
    nonce[7] = '2';
    assert_refused(&car, USER, "does not match its CID");
    mend_hashes(&car);
    assert_refused(&car, USER, "a signature is not that of " ORACLE);
}

TEST(a_token_that_is_cut_short_or_too_long_is_refused)
{
    auto_buf struct buf car = decoded_token();
    while (car.len-- > 0)
        assert_refused(&car, USER, "refused");
    car.len = 0;
    buf_printf(&car, "%*s", (int)UCAN_MAX_LEN, "");
    assert_refused(&car, USER, "longer than");
}

TEST(no_change_to_a_token_is_accepted)
{
    auto_buf struct buf original = decoded_token();
    for (int round = 0; round < 2 * ROUNDS; round++) {
        auto_buf struct buf car = decoded_token();
        for (size_t left = 1 + any_below(3); left > 0; left--)
            car.data[any_below(car.len)] = (char)any_number();
        if (round % 4 > 0)
            mend_hashes(&car);
        if (memcmp(car.data, original.data, car.len) != 0)
            assert_refused(&car, round % 2 ? USER : ORACLE, "refused");
    }
}
