#include "tools/upstream/mirror.h"

#include "base/text.h"
#include "tools/upstream/post.h"

#include "http/json.h"
#include <ctype.h>

#define ANNOTATION "x-mcp-header"

static void add(struct buf *headers, const char *prefix, const char *name, const json_t *value)
{
    const char *text = json_string_value(value);
    size_t len = json_string_length(value);
    bool is_plain =
        len == 0 || (text[0] != ' ' && text[len - 1] != ' ' && !text_after(text, "=?base64?"));
    for (size_t i = 0; i < len; i++)
        is_plain &= text[i] >= ' ' && text[i] <= '~';

    buf_printf(headers, "%s%s: ", prefix, name);
    if (json_is_boolean(value)) {
        buf_add_str(headers, json_is_true(value) ? "true" : "false");
    } else if (json_is_number(value)) {
        buf_printf(headers, "%.17g", json_number_value(value));
    } else if (is_plain) {
        buf_add(headers, text, len);
    } else {
        buf_add_str(headers, "=?base64?");
        text_add_base64(headers, text, len);
        buf_add_str(headers, "?=");
    }
    buf_add_str(headers, "\r\n");
}

/* NOLINTNEXTLINE(misc-no-recursion): no deeper than JSON_MAX_DEPTH */
static void add_parameters(struct buf *headers, const json_t *schema, const json_t *value)
{
    const char *name = member_text(schema, ANNOTATION), *key;
    if (*name && (json_is_string(value) || json_is_number(value) || json_is_boolean(value)))
        add(headers, "Mcp-Param-", name, value);
    json_t *property;
    json_object_foreach (json_object_get(schema, "properties"), key, property)
        add_parameters(headers, property, json_object_get(value, key));
}

void mirror_request(const json_t *message, const json_t *schema, struct buf *headers)
{
    const json_t *params = json_object_get(message, "params");
    const json_t *name = json_object_get(params, json_object_get(params, "uri") ? "uri" : "name");
    add(headers, "Mcp-", "Method", json_object_get(message, "method"));
    if (json_is_string(name))
        add(headers, "Mcp-", "Name", name);
    add_parameters(headers, schema, json_object_get(params, "arguments"));
}

static bool claim(const json_t *schema, json_t *claimed)
{
    const char *type = member_text(schema, "type");
    char name[257];
    if (!text_made_of(member_text(schema, ANNOTATION), HEADER_NAME_CHARACTERS, sizeof name - 1))
        return false;
    text_format(name, sizeof name, "%s", member_text(schema, ANNOTATION));
    for (char *c = name; *c; c++)
        *c = (char)tolower(*c);
    return (text_equal(type, "string") || text_equal(type, "integer") ||
            text_equal(type, "boolean")) &&
           !json_object_get(claimed, name) && json_object_set_new(claimed, name, json_true()) == 0;
}

/* `claimed` is NULL wherever an annotation may not be: off the chain of `properties`.
 * NOLINTNEXTLINE(misc-no-recursion): no deeper than JSON_MAX_DEPTH */
static bool check(json_t *schema, json_t *claimed)
{
    const char *key, *name;
    json_t *member, *property;
    bool is_good = !json_object_get(schema, ANNOTATION) || (claimed && claim(schema, claimed));
    for (size_t i = 0; i < json_array_size(schema); i++)
        is_good &= check(json_array_get(schema, i), NULL);
    json_object_foreach (schema, key, member) {
        if (!text_equal(key, "properties"))
            is_good &= check(member, NULL);
        else
            json_object_foreach (member, name, property)
                is_good &= check(property, claimed);
    }
    return is_good;
}

bool mirror_accepts(json_t *schema)
{
    json_auto_t *claimed = json_object();
    return check(schema, claimed);
}
