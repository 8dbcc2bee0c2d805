/* Reading the members of an object, with errors that a client can act on. */
#include "http/json.h"

#include <inttypes.h>

#include "base/text.h"

static json_t *present(const json_t *object, const char *name)
{
    json_t *member = json_object_get(object, name);
    return json_is_null(member) ? NULL : member;
}

static int must_be(const char *name, const char *what, struct error *err)
{
    return error_set(err, ERROR_INVALID, "\"%s\" must be %s", name, what);
}

const char *member_text(const json_t *object, const char *name)
{
    const json_t *member = json_object_get(object, name);
    return json_is_plain_string(member) ? json_string_value(member) : "";
}

int member_str(const json_t *object, const char *name, const char **value, struct error *err)
{
    const json_t *member = present(object, name);
    if (member && !json_is_string(member))
        return must_be(name, "a string", err);
    *value = member ? json_string_value(member) : *value;
    return 0;
}

int member_bool(const json_t *object, const char *name, bool *value, struct error *err)
{
    const json_t *member = present(object, name);
    if (member && !json_is_boolean(member))
        return must_be(name, "true or false", err);
    *value = member ? json_is_true(member) : *value;
    return 0;
}

int member_object(const json_t *object, const char *name, json_t **value, struct error *err)
{
    json_t *member = present(object, name);
    if (member && !json_is_object(member))
        return must_be(name, "an object", err);
    *value = member ? member : *value;
    return 0;
}

int member_array(const json_t *object, const char *name, json_t **value, struct error *err)
{
    json_t *member = present(object, name);
    if (member && !json_is_array(member))
        return must_be(name, "an array", err);
    *value = member ? member : *value;
    return 0;
}

int member_int(const json_t *object, const char *name, int64_t min, int64_t max, int64_t *value,
               struct error *err)
{
    const json_t *member = present(object, name);
    if (!member ||
        (json_is_string(member) && text_to_int(json_string_value(member), min, max, value)))
        return 0;

    double number = json_number_value(member);
    if (!json_is_number(member) || number < (double)min ||
        number > (double)MIN(max, (int64_t)1 << 53) || number != (double)(int64_t)number)
        return error_set(err, ERROR_INVALID,
                         "\"%s\" must be a whole number from %" PRId64 " to %" PRId64, name, min,
                         max);
    *value = (int64_t)number;
    return 0;
}

int member_strings(const json_t *object, const char *name, json_type type, json_t **value,
                   struct error *err)
{
    json_t *member = present(object, name), *item;
    if (!member)
        return 0;

    size_t index;
    const char *key;
    bool valid = json_typeof(member) == type;
    json_array_foreach (member, index, item)
        valid &= json_is_string(item);
    json_object_foreach (member, key, item)
        valid &= json_is_string(item);
    if (!valid)
        return must_be(
            name, type == JSON_ARRAY ? "an array of strings" : "an object whose values are strings",
            err);
    *value = member;
    return 0;
}

static bool asks_nothing(const json_t *value)
{
    if (json_is_object(value) || json_is_array(value))
        return json_object_size(value) + json_array_size(value) == 0;
    return json_is_null(value) || json_is_false(value);
}

/* Leaving out a misspelt "readOnly" or "allowOut" would give what was not wanted. */
static int refuse_member(const char *name, const char *const *known, struct error *err)
{
    const char *nearest = NULL;
    size_t least = MIN(strlen(name) / 3, 3) + 1;
    for (; *known; known++)
        if (text_distance(name, *known) < least)
            least = text_distance(name, nearest = *known);
    if (nearest)
        return error_set(err, ERROR_INVALID,
                         "this server does not support \"%s\": did you mean \"%s\"?", name,
                         nearest);
    return error_set(err, ERROR_INVALID, "this server does not support \"%s\": leave it out", name);
}

int member_check_known(json_t *object, const char *const *known, struct error *err)
{
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value) {
        size_t i = 0;
        while (known[i] && !text_equal(known[i], name))
            i++;
        if (!known[i] && !asks_nothing(value))
            return refuse_member(name, known, err);
    }
    return 0;
}

int member_check_only(json_t *object, const char *const *known, struct error *err)
{
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value) {
        auto_buf struct buf names = BUF(KIB);
        size_t i = 0;
        for (; known[i] && !text_equal(known[i], name); i++)
            buf_printf(&names, "%s%s", i ? ", " : "", known[i]);
        if (!known[i])
            return error_set(err, ERROR_INVALID,
                             "this server does not support \"%.100s\": it takes %s", name,
                             buf_str(&names));
    }
    return 0;
}
