#include "tools/offer.h"

#include "http/json.h"
#include "tools/dispatch.h"
#include "tools/script/apps.h"
#include "tools/upstream/upstream.h"

/* Those who come with a UCAN all get one list, so they reach the others only from a script. */
static json_t *list_all(const struct caller *caller)
{
    json_t *list = tools_describe(caller);
    if (caller->root_did || !key_holds(caller->selection.principal, TO_CALL_OTHERS))
        return list;

    json_auto_t *others = apps_describe(caller->selection.tenant);
    json_auto_t *upstream =
        upstream_tools(caller->selection.tenant, NULL, dispatch_listing_wait(caller));
    json_array_extend(others, upstream);
    for (size_t i = 0; i < json_array_size(others); i++) {
        json_t *tool = json_copy(json_array_get(others, i));
        json_object_del(tool, "server");
        json_object_del(tool, "tool");
        json_object_del(tool, "returns");
        json_array_append_new(list, tool);
    }
    return list;
}

json_t *offer_list(const struct caller *caller)
{
    json_t *list = list_all(caller);
    for (size_t i = json_array_size(list); i-- > 0;)
        if (!dispatch_offers(caller, member_text(json_array_get(list, i), "name")))
            json_array_remove(list, i);
    return list;
}

/* One block of text and nothing else, not even isError: some clients misread any more. */
static json_t *as_text(json_t *value)
{
    auto_buf struct buf text = BUF(128 * MIB);
    json_append(&text, json_incref(value));
    return text.failed ? NULL
                       : json_pack("{s[{ss so}]}", "content", "type", "text", "text",
                                   json_stringn_nocheck(text.data, text.len));
}

/* An upstream server's result goes on as it came. */
static json_t *present(const struct target *target, json_t *answer)
{
    json_t *failure = json_object_get(answer, "error");
    json_t *result =
        failure ? json_object_get(failure, "details") : json_object_get(answer, "data");
    if (result)
        return target->source == FROM_UPSTREAM ? json_incref(result) : as_text(result);

    json_auto_t *own = json_pack(
        "{sb sO sO sO*}", "success", false, "error", json_object_get(failure, "message"), "code",
        json_object_get(failure, "code"), "outcome", json_object_get(failure, "outcome"));
    json_t *shown = as_text(own);
    if (target->source == FROM_UPSTREAM)
        json_object_set_new(shown, "isError", json_true());
    return shown;
}

json_t *offer_call(const struct caller *caller, const char *name, json_t *arguments,
                   struct error *err)
{
    struct target target;
    if (!target_find(caller, name, &target) || (caller->root_did && target.source != FROM_HUTCH)) {
        error_fill(err, ERROR_NOT_FOUND, "there is no tool \"%.100s\"", name);
        return NULL;
    }
    json_auto_t *answer = dispatch(caller, &target, arguments, err);
    json_t *result = answer ? present(&target, answer) : NULL;
    if (answer && !result)
        (void)error_no_memory(err);
    return result;
}
