/* Text from strangers: web pages, skills, other servers' schemas, and a command's output. */
#include "fuzz.h"

#include "http/charset.h"
#include "template/registry.h"
#include "template/variables.h"
#include "tools/manifest.h"
#include "tools/mask.h"
#include "tools/readable.h"
#include "tools/schema.h"
#include "tools/script/rank.h"
#include "tools/script/typescript.h"

static void read_page(struct span input)
{
    auto_buf struct buf text = BUF(input.len % 4 ? MIB : KIB);
    readable_text(input, "https://site.example/a/b?c", &text);
    CHECK(!text.failed && fuzz_is_utf8(span_of(&text)));
}

/* A Content-Type on a line, and then the text. */
static void decode_charset(struct span input)
{
    auto_free char *type = fuzz_string(fuzz_take(&input, "\n"));
    auto_buf struct buf text = FUZZ_BUF;
    CHECK(charset_decode(type, input, &text) ? fuzz_is_utf8(span_of(&text)) : text.len == 0);
}

static void read_manifest(struct span input)
{
    struct manifest manifest;
    struct error err;
    if (manifest_read(input, "pdf", &manifest, &err) < 0)
        return;
    CHECK(text_equal(manifest.name, "pdf") && *manifest.description);
    CHECK(fuzz_is_utf8((struct span){manifest.description, strlen(manifest.description)}));
}

/* A search on a line, and then a schema, which stands for a tool's entry too. */
static void read_schema(struct span input)
{
    auto_free char *query = fuzz_string(fuzz_take(&input, "\n"));
    struct error err;
    json_auto_t *given = json_read_any(input.bytes, input.len, &err);
    if (!given)
        return;
    CHECK(rank_tool(given, query) >= 0);
    bool was_good = schema_describes_object(given);
    json_auto_t *schema = schema_mend(given), *definitions = json_object();
    CHECK(schema_describes_object(schema) || !was_good);
    json_auto_t *type = typescript_of(schema, definitions);
    CHECK(json_is_plain_string(type) && json_string_length(type) > 0);
}

static void mask_all(struct source *stream, const void *secrets, struct buf *account)
{
    auto_buf struct buf pending = FUZZ_BUF, masked = FUZZ_BUF;
    struct error err;
    while (source_fill(stream, &pending, pending.len + 1, "the output", &err) > 0)
        mask_stream(secrets, &pending, false, &masked);
    mask_stream(secrets, &pending, true, &masked);
    CHECK(pending.len == 0);
    for (struct span rest = span_of(&masked); rest.len > 0;)
        CHECK(!mask_would_change(secrets, fuzz_take(&rest, MASK)));
}

/* Two secrets, each on a line, and then the output. Where they overlap, the cuts decide how many
 * masks there are, so there is no account to compare. */
static void mask_output(struct span input)
{
    json_auto_t *secrets = json_array();
    for (int i = 0; i < 2; i++) {
        const struct span secret = fuzz_take(&input, "\n");
        if (secret.len >= 4)
            json_array_append_new(secrets, json_stringn(secret.bytes, secret.len));
    }
    fuzz_compare_cuts(input, mask_all, secrets);
}

static void check_encodings(struct span input, const char *text)
{
    auto_buf struct buf valid = FUZZ_BUF, bytes = FUZZ_BUF, encoded = FUZZ_BUF, again = FUZZ_BUF;
    const struct span given = {text, strlen(text)};
    text_add_utf8(&valid, text);
    CHECK(fuzz_is_utf8(span_of(&valid)));
    CHECK(fuzz_same(span_of(&valid), given) == fuzz_is_utf8(given));

    if (!text_decode_base64(&bytes, input.bytes, input.len))
        return;
    text_add_base64(&encoded, buf_str(&bytes), bytes.len);
    CHECK(text_decode_base64(&again, buf_str(&encoded), encoded.len));
    CHECK(fuzz_same(span_of(&bytes), span_of(&again)));
}

/* As an encoding, a time, an image's name and a line of a build. */
static void read_word(struct span input)
{
    auto_free char *text = fuzz_string(input);
    check_encodings(input, text);

    int64_t ms, again;
    if (clock_parse(text, &ms) && ms >= 0 && ms < 253402300800000) /* the year 10000 */
        CHECK(clock_parse(clock_format(ms).text, &again) && again == ms);

    struct image_name image;
    struct error err;
    if (registry_read_name(text, &image, &err) == 0) {
        const char *const parts[] = {image.host, image.repository, image.version};
        for (size_t i = 0; i < COUNT(parts); i++)
            CHECK(*parts[i] && !strpbrk(parts[i], "@?#\\ \r\n"));
    }

    auto_buf struct buf expanded = FUZZ_BUF;
    json_auto_t *config = json_pack("{s{ss}}", "env", "A", "$A");
    variables_expand(text, config, &expanded);
    CHECK(strchr(text, '$') || text_equal(buf_str(&expanded), text));
}

FUZZ_TARGET("documents", {'h', read_page}, {'c', decode_charset}, {'s', read_manifest},
            {'t', read_schema}, {'m', mask_output}, {'w', read_word})
