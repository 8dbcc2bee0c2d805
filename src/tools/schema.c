#include "tools/schema.h"

#include "base/text.h"
#include "http/json.h"

bool schema_describes_object(const json_t *schema)
{
    json_t *properties = NULL, *required = NULL, *property;
    const char *name;
    struct error flaw;
    if (!text_equal(member_text(schema, "type"), "object") ||
        json_is_null(json_object_get(schema, "properties")) ||
        json_is_null(json_object_get(schema, "required")) ||
        member_object(schema, "properties", &properties, &flaw) < 0 ||
        member_strings(schema, "required", JSON_ARRAY, &required, &flaw) < 0)
        return false;
    json_object_foreach (properties, name, property)
        if (!json_is_object(property))
            return false;
    return true;
}

json_t *schema_mend(json_t *given)
{
    static const char *const optional[] = {"type", "properties", "required"};
    json_t *schema = given && !json_is_null(given) ? json_incref(given) : json_object(), *property;
    const char *name;
    for (size_t i = 0; i < COUNT(optional); i++)
        if (json_is_null(json_object_get(schema, optional[i])))
            json_object_del(schema, optional[i]);
    if (!json_object_get(schema, "type"))
        json_object_set_new(schema, "type", json_string("object"));
    json_t *properties = json_object_get(schema, "properties");
    json_object_foreach (properties, name, property)
        if (json_is_true(property))
            json_object_set_new(properties, name, json_object());
    return schema;
}
