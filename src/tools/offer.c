#include "tools/offer.h"

#include "base/text.h"
#include "http/json.h"
#include "tools/upstream/upstream.h"

#define LISTING_MS 20000

static json_t *upstream_offer(const struct caller *caller)
{
    return caller->root_did
               ? json_array()
               : upstream_tools(caller->selection.tenant, NULL,
                                (struct wait){clock_steady_ms() + LISTING_MS, caller->socket});
}

json_t *offer_list(const struct caller *caller)
{
    json_t *list = tools_describe(caller);
    json_auto_t *others = upstream_offer(caller);
    for (size_t i = 0; i < json_array_size(others); i++) {
        json_t *tool = json_copy(json_array_get(others, i));
        json_object_del(tool, "server");
        json_object_del(tool, "tool");
        json_array_append_new(list, tool);
    }
    return list;
}

/* Takes the value. */
static json_t *as_text(json_t *value)
{
    auto_buf struct buf text = BUF(64 * MIB);
    json_append(&text, value);
    return text.failed ? NULL
                       : json_pack("{s[{ss ss%}]}", "content", "type", "text", "text",
                                   buf_str(&text), text.len);
}

json_t *offer_call(const struct caller *caller, const char *name, json_t *arguments,
                   struct error *err)
{
    json_auto_t *others = text_after(name, "mcp__") ? upstream_offer(caller) : NULL;
    for (size_t i = 0; i < json_array_size(others); i++) {
        const json_t *tool = json_array_get(others, i);
        if (!text_equal(json_string_value(json_object_get(tool, "name")), name))
            continue;
        struct upstream_call call = {
            caller->selection.tenant, json_string_value(json_object_get(tool, "server")),
            json_string_value(json_object_get(tool, "tool")), arguments, .caller = caller->socket};
        json_t *result = upstream_call(&call, err);
        if (result || err->kind == ERROR_CANCELED)
            return result;
        result = as_text(json_pack("{sb so ss ss*}", "success", false, "error",
                                   json_text(err->message), "code", call.code, "outcome",
                                   call.is_outcome_unknown ? "unknown" : NULL));
        json_object_set_new(result, "isError", json_true());
        return result;
    }
    json_t *result = tools_call(caller, name, arguments, err);
    return result ? as_text(result) : NULL;
}
