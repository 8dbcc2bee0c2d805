/* The bodies of uploads: multipart/form-data and gzip. */
#include "fuzz.h"

#include "http/gunzip.h"
#include "http/multipart.h"

static void read_parts(struct source *stream, const void *type, struct buf *account)
{
    auto_multipart struct multipart parts;
    struct error err;
    int result = multipart_open(&parts, stream, type, &err);
    while (result == 0 && (result = multipart_next(&parts, &err)) > 0) {
        CHECK(strlen(buf_str(&parts.filename)) == parts.filename.len);
        buf_printf(account, "[%s][%s]", buf_str(&parts.name), buf_str(&parts.filename));

        auto_buf struct buf contents = FUZZ_BUF;
        result = source_fill(&parts.contents, &contents, SIZE_MAX, "a part", &err);
        CHECK(!memmem(buf_str(&contents), contents.len, parts.delimiter, strlen(parts.delimiter)));
        buf_add(account, buf_str(&contents), contents.len);
    }
    buf_add_str(account, result < 0 ? err.message : "the end");
}

/* A Content-Type on a line, and then the body. */
static void read_form(struct span input)
{
    auto_free char *type = fuzz_string(fuzz_take(&input, "\n"));
    fuzz_compare_cuts(input, read_parts, type);
}

static void read_one_part(struct source *stream, const void *expected, struct buf *account)
{
    auto_multipart struct multipart parts;
    struct error err;
    CHECK(multipart_open(&parts, stream, "multipart/form-data; boundary=edge", &err) == 0);
    CHECK(multipart_next(&parts, &err) == 1);
    CHECK(source_fill(&parts.contents, account, SIZE_MAX, "a part", &err) == 0);
    CHECK(fuzz_same(span_of(account), *(const struct span *)expected));
    CHECK(multipart_next(&parts, &err) == 0);
}

static void carry_contents(struct span input)
{
    const struct span contents = fuzz_take(&input, "\r\n--edge");
    auto_buf struct buf body = FUZZ_BUF;
    buf_add_str(&body, "--edge\r\nContent-Disposition: form-data; name=file\r\n\r\n");
    buf_add(&body, contents.bytes, contents.len);
    buf_add_str(&body, "\r\n--edge--\r\n");
    fuzz_compare_cuts(span_of(&body), read_one_part, &contents);
}

static void inflate_all(struct source *stream, const void *context, struct buf *account)
{
    auto_gunzip struct gunzip gunzip = gunzip_new(stream);
    struct error err;
    if (source_fill(&gunzip.source, account, MIB, "the contents", &err) != 0)
        buf_clear(account); /* how much comes before a fault depends on the cuts */
    else
        buf_add_str(account, "the end");
}

static void read_gzip(struct span input)
{
    fuzz_compare_cuts(input, inflate_all, NULL);
}

FUZZ_TARGET("multipart", {'m', read_form}, {'c', carry_contents}, {'z', read_gzip})
