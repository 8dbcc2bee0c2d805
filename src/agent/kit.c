#include "agent/kit.h"

#include "base/text.h"
#include "http/json.h"

json_t *kits_offer(const struct agent *agent)
{
    json_t *tools = json_array();
    for (const struct kit *const *kit = agent->kits; *kit; kit++)
        (*kit)->offer(agent, tools);
    return tools;
}

json_t *kits_find(const struct agent *agent, const char *name, const struct kit **kit,
                  struct error *err)
{
    for (const struct kit *const *each = agent->kits; *each; each++) {
        json_auto_t *tools = json_array();
        (*each)->offer(agent, tools);
        *kit = *each;
        if (kit_named(tools, name))
            return json_incref(kit_named(tools, name));
        if ((*each)->explain && (*each)->explain(agent, name, err) < 0)
            return NULL;
    }
    error_fill(err, ERROR_NOT_FOUND,
               "you have no tool \"%.100s\": call only those that you were given", name);
    return NULL;
}

bool kit_allows(const struct agent *agent, const char *name)
{
    return !agent->allowed || json_lists(agent->allowed, name);
}

json_t *kit_describe(const char *name, const char *description, const char *parameters,
                     bool changes_things)
{
    return json_pack("{ss ss so s{sb}}", "name", name, "description", description, "inputSchema",
                     json_loads(parameters, 0, NULL), "annotations", "readOnlyHint",
                     !changes_things);
}

json_t *kit_failure(const char *message)
{
    return json_pack("{sb so}", "success", false, "error", json_text(message));
}

json_t *kit_named(const json_t *tools, const char *name)
{
    for (size_t i = 0; i < json_array_size(tools); i++)
        if (text_equal(member_text(json_array_get(tools, i), "name"), name))
            return json_array_get(tools, i);
    return NULL;
}
