#include "unit.h"

#include "auth/dag.h"

#define BYTES(literal)                                                                             \
    {                                                                                              \
        literal, sizeof(literal) - 1                                                               \
    }

static int translate(struct span cbor, struct buf *json, struct error *err)
{
    auto_free char *copy = unit_exact_copy(cbor.bytes, cbor.len);
    json_auto_t *value = dag_read_cbor((struct span){copy, cbor.len}, err);
    if (!value)
        return -1;
    dag_write_json(json, value);
    return 0;
}

TEST(values_are_spelt_as_a_signer_spells_them)
{
    static const struct {
        struct span cbor;
        const char *json;
    } cases[] = {
        {BYTES("\x85\x00\x38\x63\xf4\xf5\xf6"), "[0,-100,false,true,null]"},
        {BYTES("\x1b\x7f\xff\xff\xff\xff\xff\xff\xff"), "9223372036854775807"},
        {BYTES("\xa2\x61z\xa0\x62gg\x80"), "{\"gg\":[],\"z\":{}}"},
        {BYTES("\x67\x1f\n\"\\/é"), "\"\\u001f\\n\\\"\\\\/é\""},
        {BYTES("\x82\x40\x41\xff"), "[{\"/\":{\"bytes\":\"\"}},{\"/\":{\"bytes\":\"/w\"}}]"},
        {BYTES("\xd8\x2a\x45\x00\x01\x55\x00\x00"), "{\"/\":\"bafkqaaa\"}"},
    };
    foreach_case (row, cases) {
        struct error err;
        auto_buf struct buf json = BUF(KIB);
        assert_int_equal(translate(row->cbor, &json, &err), 0);
        assert_string_equal(json.data, row->json);
    }
}

TEST(fractions_are_spelt_as_in_javascript)
{
    json_auto_t *values = json_pack("[fffffff]", 0.1, -12.5, 1e-6, 1.5e-7, 1e21, 1.25e20, 1.0 / 3);
    auto_buf struct buf json = BUF(KIB);
    dag_write_json(&json, values);
    assert_string_equal(
        json.data, "[0.1,-12.5,0.000001,1.5e-7,1e+21,125000000000000000000.0,0.3333333333333333]");
}

TEST(false_lengths_and_what_dag_cbor_forbids_are_refused)
{
    static const struct span cases[] = {
        BYTES("\x9b\xff\xff\xff\xff\xff\xff\xff\xff\x00"), /* an array of 2^64 - 1 items */
        BYTES("\xba\xff\xff\xff\xff\x61k\x00"),
        BYTES("\x5b\xff\xff\xff\xff\xff\xff\xff\xff\x00"),
        BYTES("\x7b\xff\xff\xff\xff\xff\xff\xff\xf8x"),
        BYTES("\x7a\xff\xff\xff\xffx"),
        BYTES(""),
        BYTES("\x00\x00"),
        BYTES("\x9f\xff"), /* of indefinite length */
        BYTES("\x7f\x61x\xff"),
        BYTES("\xf7"),                                 /* undefined */
        BYTES("\xfb\x7f\xf0\x00\x00\x00\x00\x00\x00"), /* infinity */
        BYTES("\x1b\x80\x00\x00\x00\x00\x00\x00\x00"),
        BYTES("\x61\xff"),
        BYTES("\x62x\x00"),
        BYTES("\xa1\x00\x00"),
        BYTES("\xa2\x61k\x00\x61k\x01"),
        BYTES("\xa1\x61/\x61x"), /* a map that looks like a link */
        BYTES("\xc1\x00"),
        BYTES("\xd8\x2a\x61x"),
    };
    foreach_case (cbor, cases) {
        struct error err;
        auto_buf struct buf json = BUF(KIB);
        assert_error(translate(*cbor, &json, &err), err, ERROR_INVALID, "not DAG-CBOR");
    }
}

TEST(nesting_is_bounded)
{
    static const char *const openings[] = {"\x81", "\xa1\x61k"};
    static const size_t depths[] = {DAG_MAX_DEPTH, DAG_MAX_DEPTH + 1, 300000};
    foreach_case (opening, openings) {
        foreach_case (depth, depths) {
            struct error err;
            auto_buf struct buf cbor = BUF(MIB), json = BUF(KIB);
            for (size_t i = 0; i < *depth; i++)
                buf_add_str(&cbor, *opening);
            buf_add_str(&cbor, "\x01");
            assert_int_equal(translate((struct span){cbor.data, cbor.len}, &json, &err),
                             *depth > DAG_MAX_DEPTH ? -1 : 0);
        }
    }
}

TEST(whatever_is_read_is_written_as_json_that_means_the_same)
{
    static const char *const pieces[] = {
        "\x82", "\x81", "\xa1\x61k", "\xa2\x61z", "\x61\x01", "\x61\"", "\x41\xfe",
        "\x19", "\x3a", "\xfb",      "\xd8\x2a",  "\xf6",     "\x01",   NULL};
    int read = 0;
    for (int round = 0; round < 20 * ROUNDS; round++) {
        struct error err;
        auto_buf struct buf cbor = BUF(KIB), json = BUF(MIB);
        any_pieces(&cbor, 4, pieces);
        any_bytes(&cbor, 8 * any_below(2));
        auto_free char *copy = unit_exact_copy(buf_str(&cbor), cbor.len);
        json_auto_t *value = dag_read_cbor((struct span){copy, cbor.len}, &err);
        if (!value)
            continue;
        read++;
        dag_write_json(&json, value);
        json_auto_t *again = json_loads(json.data, JSON_DECODE_ANY, NULL);
        assert_true(json_equal(value, again));
    }
    assert_true(read > 100);
}
