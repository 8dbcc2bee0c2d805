#include "unit.h"

#include "http/gunzip.h"

static void add_gzip(struct buf *out, const struct buf *plain)
{
    z_stream stream = {.next_in = (Bytef *)plain->data, .avail_in = (uInt)plain->len};
    assert_int_equal(deflateInit2(&stream, 1, Z_DEFLATED, 16 + MAX_WBITS, 8, 0), Z_OK);
    stream.avail_out = (uInt)deflateBound(&stream, plain->len);
    stream.next_out = (Bytef *)buf_reserve(out, stream.avail_out);
    assert_int_equal(deflate(&stream, Z_FINISH), Z_STREAM_END);
    buf_commit(out, stream.total_out);
    deflateEnd(&stream);
}

static int inflate_all(const char *bytes, size_t len, struct buf *out, struct error *err)
{
    struct trickle trickle = trickle_of(bytes, len);
    auto_gunzip struct gunzip gunzip = gunzip_new(&trickle.source);
    return unit_drain(&gunzip.source, out, err);
}

TEST(any_run_of_members_inflates_however_it_is_cut)
{
    for (int round = 0; round < 50; round++) {
        struct error err;
        auto_buf struct buf packed = BUF(MIB), expected = BUF(2 * MIB), seen = BUF(2 * MIB);
        for (size_t left = 1 + any_below(3); left > 0; left--) {
            /* Sizes at which the output may just fill the decoder's buffer. */
            auto_buf struct buf member = BUF(MIB);
            any_bytes(&member, any_below(3));
            buf_printf(&member, "%*s", (int)(any_below(4) * 128 * KIB), "");
            add_gzip(&packed, &member);
            buf_add(&expected, member.data, member.len);
        }
        assert_int_equal(inflate_all(packed.data, packed.len, &seen, &err), 0);
        assert_same_bytes(&seen, &expected);
    }
}

TEST(data_that_is_cut_short_or_fails_its_checksum_is_an_error)
{
    struct error err;
    auto_buf struct buf plain = BUF(KIB), packed = BUF(KIB), seen = BUF(MIB);
    buf_add_str(&plain, "some text");
    add_gzip(&packed, &plain);
    for (size_t len = 0; len < packed.len; len++)
        assert_error(inflate_all(packed.data, len, &seen, &err), err, ERROR_INVALID, "cut short");

    packed.data[packed.len - 8] ^= 1;
    assert_error(inflate_all(packed.data, packed.len, &seen, &err), err, ERROR_INVALID,
                 "malformed");
}
