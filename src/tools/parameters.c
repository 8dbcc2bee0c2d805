#include "tools/parameters.h"

#include "base/text.h"
#include "http/json.h"

#define NUMBER_MAX ((int64_t)1 << 53)

json_t *parameters_describe(const struct tool *tool)
{
    json_t *properties = json_object(), *required = json_array();
    for (const struct parameter *parameter = tool->parameters; parameter->name; parameter++) {
        json_object_set_new(
            properties, parameter->name,
            json_pack("{ss ss}", "type", parameter->type, "description", parameter->description));
        if (parameter->is_required)
            json_array_append_new(required, json_string(parameter->name));
    }
    return json_pack("{ss so so}", "type", "object", "properties", properties, "required",
                     required);
}

/* NULL if it is not of that type. */
static json_t *convert(json_t *value, const char *type)
{
    const char *text = json_string_value(value);
    if (text_equal(type, "string"))
        return text ? json_incref(value) : NULL;
    if (text_equal(type, "boolean") && text &&
        (text_equal(text, "true") || text_equal(text, "false")))
        return json_boolean(text[0] == 't');
    if (text_equal(type, "boolean"))
        return json_is_boolean(value) ? value : NULL;

    int64_t number;
    if (text)
        return text_to_int(text, 0, NUMBER_MAX, &number) ? json_integer(number) : NULL;
    double real = json_is_number(value) ? json_number_value(value) : -1;
    return real >= 0 && real <= (double)NUMBER_MAX && real == (double)(int64_t)real
               ? json_integer((int64_t)real)
               : NULL;
}

static int refuse_unknown(const struct tool *tool, const char *name, struct error *err)
{
    auto_buf struct buf known = BUF(KIB);
    for (const struct parameter *parameter = tool->parameters; parameter->name; parameter++)
        buf_printf(&known, "%s%s", known.len ? ", " : "", parameter->name);
    return error_set(err, ERROR_INVALID, "%s has no argument \"%.100s\": it takes %s", tool->name,
                     name, known.len ? buf_str(&known) : "none");
}

static int fill(const struct tool *tool, json_t *arguments, json_t *checked, struct error *err)
{
    const char *name;
    json_t *value;
    json_object_foreach (arguments, name, value) {
        const struct parameter *parameter = tool->parameters;
        while (parameter->name && !text_equal(parameter->name, name))
            parameter++;
        if (json_is_null(value))
            continue;
        if (!parameter->name)
            return refuse_unknown(tool, name, err);
        if (json_is_string(value) && !json_is_plain_string(value))
            return error_set(err, ERROR_INVALID,
                             "\"%s\" holds a NUL character: send such data as base64", name);
        if (json_object_set_new(checked, name, convert(value, parameter->type)) < 0)
            return error_set(err, ERROR_INVALID, "\"%s\" must be a %s", name,
                             text_equal(parameter->type, "integer")
                                 ? "whole number, and not negative"
                                 : parameter->type);
    }
    for (const struct parameter *parameter = tool->parameters; parameter->name; parameter++)
        if (parameter->is_required && !json_object_get(checked, parameter->name))
            return error_set(err, ERROR_INVALID, "%s needs the argument \"%s\"", tool->name,
                             parameter->name);
    return 0;
}

json_t *parameters_check(const struct tool *tool, json_t *arguments, struct error *err)
{
    json_auto_t *checked = json_object();
    return fill(tool, arguments, checked, err) < 0 ? NULL : TAKE(checked);
}
