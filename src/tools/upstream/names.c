#include "tools/upstream/names.h"

#include "base/text.h"
#include "http/digest.h"
#include "tools/upstream/upstream.h"

#define NAME_LEN 128
#define SUFFIX_BYTES ((size_t)4)

struct name {
    char text[NAME_LEN + 1];
    size_t len;
    bool is_altered;
};

static void append(struct name *name, const char *text)
{
    for (; *text; text++) {
        bool is_plain = strchr(TEXT_LOWER TEXT_UPPER TEXT_DIGITS "_-", *text);
        bool continues_character = (*text & 0xC0) == 0x80;
        name->is_altered |= !is_plain || name->len == NAME_LEN;
        if (name->len < NAME_LEN && !continues_character)
            name->text[name->len++] = (char)(is_plain ? *text : '_');
    }
    name->text[name->len] = '\0';
}

static struct name name_of(const char *server, const char *tool)
{
    struct name name = {0};
    append(&name, "mcp__");
    append(&name, server);
    append(&name, "__");
    name.is_altered = false;
    append(&name, tool);
    return name;
}

bool upstream_could_have(const char *server, const char *name)
{
    const struct name prefix = name_of(server, "");
    return text_after(name, prefix.text) != NULL;
}

bool names_could_clash(const char *server, const char *other)
{
    const struct name a = name_of(server, ""), b = name_of(other, "");
    return memcmp(a.text, b.text, MIN(a.len, b.len)) == 0;
}

/* The suffix comes from the tool's own name, so it does not depend on the order of the list. */
static struct name distinguish(struct name plain, const char *tool, const json_t *taken)
{
    struct digest hash = digest_of(tool, strlen(tool));
    char *suffix = plain.text + MIN(plain.len, NAME_LEN - 1 - 2 * SUFFIX_BYTES);
    *suffix++ = '_';
    for (;; hash = digest_of(hash.bytes, sizeof hash.bytes)) {
        text_hex(hash.bytes, SUFFIX_BYTES, suffix);
        if (!json_object_get(taken, plain.text))
            return plain;
    }
}

void names_assign(const char *server, json_t *tools)
{
    json_auto_t *is_contested = json_object();
    size_t i;
    json_t *tool;
    json_array_foreach (tools, i, tool) {
        struct name name = name_of(server, json_string_value(json_object_get(tool, "tool")));
        json_object_set_new(is_contested, name.text,
                            json_boolean(json_object_get(is_contested, name.text)));
    }
    json_array_foreach (tools, i, tool) {
        const char *own = json_string_value(json_object_get(tool, "tool"));
        struct name name = name_of(server, own);
        if (name.is_altered && json_is_true(json_object_get(is_contested, name.text))) {
            name = distinguish(name, own, is_contested);
            json_object_set_new(is_contested, name.text, json_true());
        }
        json_object_set_new(tool, "name", json_string(name.text));
    }
}
