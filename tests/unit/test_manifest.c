#include "unit.h"

#include "tools/manifest.h"

#define NAMED "---\nname: pdf-2\n"

static int read_text(const char *text, size_t len, struct manifest *manifest, struct error *err)
{
    auto_free char *copy = unit_exact_copy(text, len);
    return manifest_read((struct span){copy, len}, "pdf-2", manifest, err);
}

TEST(a_header_is_read_however_it_was_saved)
{
    static const char *const texts[] = {
        NAMED "description: Fills in forms\n---\n# PDF\n---\n",
        NAMED "description: Fills in forms\n---",
        "\ufeff--- \r\nname: pdf-2\r\ndescription: >\r\n  Fills in\r\n  forms\r\n---\r\n",
        NAMED "description: 'Fills in forms'\nlicense: MIT\ncompatibility: [a, b]\nmetadata:\n"
              "  version: 1.0\nallowed-tools: Bash\nsecrets: {oracle: [{KEY: help}]}\n---\n",
    };
    foreach_case (text, texts) {
        struct error err;
        struct manifest manifest;
        assert_int_equal(read_text(*text, strlen(*text), &manifest, &err), 0);
        assert_string_equal(manifest.name, "pdf-2");
        assert_string_equal(manifest.description, "Fills in forms");
    }
}

TEST(a_fault_is_reported_with_its_line)
{
    static const struct {
        const char *text, *words;
    } faults[] = {
        {"", "line 1: the file must open with"},
        {"# PDF\n", "line 1: the file must open with"},
        {NAMED "description: a\n", "line 1: no line of \"---\" ends"},
        {"---\n---\n", "line 1: the header needs"},
        {NAMED "---\n", "line 1: the header has no \"description:\""},
        {"---\nname: Pdf\n---\n", "line 2: the name must be"},
        {"---\nname: a--b\n---\n", "line 2: the name must be"},
        {"---\nname: other\n---\n", "line 2: the name is other, but the skill's folder is pdf-2"},
        {NAMED "name: pdf-2\n---\n", "line 3: name is set twice"},
        {NAMED "description: ' '\n---\n", "line 3: the description is empty"},
        {NAMED "description: [a]\n---\n", "line 3: the description must be text"},
        {NAMED "description: Use when: asked\n---\n", "needs quotes"},
        {NAMED "description: caf\xe9 au lait\n---\n", "line 3: invalid trailing UTF-8"},
        {NAMED "metadata:\n  a: b\n  c: {d: e}\n---\n", "line 5: a value in metadata must be"},
    };
    foreach_case (fault, faults) {
        struct error err;
        struct manifest manifest;
        assert_error(read_text(fault->text, strlen(fault->text), &manifest, &err), err,
                     ERROR_INVALID, fault->words);
    }
}

TEST(the_description_is_measured_in_characters)
{
    struct error err;
    struct manifest manifest;
    for (int extra = 0; extra <= 1; extra++) {
        auto_buf struct buf text = BUF(MIB);
        buf_add_str(&text, NAMED "description: ");
        for (int i = 0; i < SKILL_DESCRIPTION_MAX + extra; i++)
            buf_add_str(&text, "😀");
        buf_add_str(&text, "\n---\n");
        assert_int_equal(read_text(text.data, text.len, &manifest, &err), -extra);
    }
    assert_non_null(strstr(err.message, "has 1025 characters"));
}

TEST(any_header_is_read_or_refused_by_line)
{
    static const char *const pieces[] = {
        "---\n", "name: pdf-2\n", "description: ", "metadata:", "[",    "]", "{", "\n",
        "  ",    "a: ",           "&x ",           "*x",        "\xff", "b", NULL};
    for (int round = 0; round < ROUNDS; round++) {
        struct error err;
        struct manifest manifest;
        auto_buf struct buf text = BUF(MIB);
        buf_add_str(&text, "---\n");
        any_pieces(&text, 12, pieces);
        buf_add_str(&text, "\n---\n");
        if (read_text(text.data, text.len, &manifest, &err) == 0)
            assert_string_equal(manifest.name, "pdf-2");
        else
            assert_non_null(strstr(err.message, "SKILL.md, line "));
    }
}
