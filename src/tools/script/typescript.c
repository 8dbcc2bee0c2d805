#include "tools/script/typescript.h"

#include "base/text.h"
#include "http/json.h"

#define IDENTIFIER TEXT_LOWER TEXT_UPPER TEXT_DIGITS "_$"

/* NOLINTBEGIN(misc-no-recursion): a schema was parsed within JSON_MAX_DEPTH, and no $ref is
 * followed */
static void write_type(struct buf *out, json_t *schema);

static bool is_identifier(const char *name)
{
    return text_made_of(name, IDENTIFIER, SIZE_MAX) && !strchr(TEXT_DIGITS, name[0]);
}

static void write_literal(struct buf *out, json_t *value)
{
    json_append(out, json_incref(value));
}

static void write_each(struct buf *out, json_t *items, const char *between,
                       void (*write)(struct buf *out, json_t *item))
{
    for (size_t i = 0; i < json_array_size(items); i++) {
        buf_add_str(out, i ? between : "");
        write(out, json_array_get(items, i));
    }
}

/* An object, with the strings of an array as its keys. */
static json_t *set_of(const json_t *items)
{
    json_t *set = json_object();
    for (size_t i = 0; i < json_array_size(items); i++)
        json_object_set_new(set, json_string_value(json_array_get(items, i)), json_true());
    return set;
}

static void write_object(struct buf *out, json_t *schema)
{
    const char *name, *before = "{ ";
    json_t *properties = json_object_get(schema, "properties"),
           *others = json_object_get(schema, "additionalProperties"), *member;
    json_auto_t *required = set_of(json_object_get(schema, "required"));
    json_object_foreach (properties, name, member) {
        const char *description = member_text(member, "description");
        buf_add_str(out, before);
        if (*description && !strstr(description, "*/"))
            buf_printf(out, "/** %s */ ", description);
        if (is_identifier(name))
            buf_add_str(out, name);
        else
            json_append(out, json_string(name));
        buf_add_str(out, json_object_get(required, name) ? ": " : "?: ");
        write_type(out, member);
        before = "; ";
    }
    if (json_object_size(properties) > 0) {
        buf_add_str(out, " }");
    } else if (json_is_object(others) || (!properties && !json_is_false(others))) {
        buf_add_str(out, "Record<string, ");
        write_type(out, others);
        buf_add_str(out, ">");
    } else {
        buf_add_str(out, "{}");
    }
}

static void write_array(struct buf *out, json_t *schema)
{
    json_t *items = json_object_get(schema, "items"),
           *tuple = json_is_array(items) ? items : json_object_get(schema, "prefixItems");
    buf_add_str(out, tuple ? "[" : "Array<");
    if (tuple)
        write_each(out, tuple, ", ", write_type);
    else
        write_type(out, items);
    buf_add_str(out, tuple ? "]" : ">");
}

static void write_named(struct buf *out, json_t *schema, const char *type)
{
    if (text_equal(type, "object") || (!*type && json_object_get(schema, "properties")))
        write_object(out, schema);
    else if (text_equal(type, "array"))
        write_array(out, schema);
    else if (text_equal(type, "integer") || text_equal(type, "number"))
        buf_add_str(out, "number");
    else
        buf_add_str(out, text_equal(type, "string") || text_equal(type, "boolean") ||
                                 text_equal(type, "null")
                             ? type
                             : "unknown");
}

/* Each once, so that no part of a schema is visited twice. */
static void write_named_types(struct buf *out, json_t *schema)
{
    const char *type, *before = "";
    json_t *unused;
    json_auto_t *types = set_of(json_object_get(schema, "type"));
    if (json_object_size(types) == 0)
        write_named(out, schema, member_text(schema, "type"));
    json_object_foreach (types, type, unused) {
        buf_add_str(out, before);
        write_named(out, schema, *type ? type : "unknown");
        before = " | ";
    }
}

static void write_type(struct buf *out, json_t *schema)
{
    const char *reference = member_text(schema, "$ref");
    const char *defined = text_after(reference, "#/$defs/")
                              ? text_after(reference, "#/$defs/")
                              : text_after(reference, "#/definitions/");
    json_t *found;
    if (defined && is_identifier(defined)) {
        buf_add_str(out, defined);
    } else if ((found = json_object_get(schema, "const"))) {
        write_literal(out, found);
    } else if (json_array_size(found = json_object_get(schema, "enum"))) {
        write_each(out, found, " | ", write_literal);
    } else if (json_array_size(found = json_object_get(schema, "anyOf")) ||
               json_array_size(found = json_object_get(schema, "oneOf"))) {
        write_each(out, found, " | ", write_type);
    } else if (json_array_size(found = json_object_get(schema, "allOf"))) {
        buf_add_str(out, "(");
        write_each(out, found, ") & (", write_type);
        buf_add_str(out, ")");
    } else {
        write_named_types(out, schema);
    }
}
/* NOLINTEND(misc-no-recursion) */

static json_t *as_string(json_t *schema)
{
    auto_buf struct buf text = BUF(256 * KIB);
    write_type(&text, schema);
    return json_text(text.failed ? "unknown" : buf_str(&text));
}

json_t *typescript_of(json_t *schema, json_t *definitions)
{
    const char *name;
    json_t *own = json_object_get(schema, "$defs") ? json_object_get(schema, "$defs")
                                                   : json_object_get(schema, "definitions"),
           *each;
    json_object_foreach (own, name, each)
        if (is_identifier(name) && json_object_size(definitions) < 100)
            json_object_set_new(definitions, name, as_string(each));
    return as_string(schema);
}
