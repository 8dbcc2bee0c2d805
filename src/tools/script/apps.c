#include "tools/script/apps.h"

#include "base/log.h"
#include "base/text.h"
#include "http/json.h"
#include "store/apps.h"
#include "tools/schema.h"
#include "tools/script/bundle.h"

#define APP_NAME_MAX 48 /* so that its tool's name is within the 64 that models take */
#define DESCRIPTOR_MAX (64 * KIB)

static int check_descriptor(json_t *descriptor, struct error *err)
{
    json_auto_t *schema = schema_mend(json_object_get(descriptor, "inputJsonSchema"));
    const json_t *description = json_object_get(descriptor, "description");
    auto_buf struct buf text = BUF(DESCRIPTOR_MAX);
    json_append(&text, json_incref(descriptor));
    if (buf_check(&text, "the bundle's descriptor", err) < 0)
        return -1;
    if (text_equal(member_text(descriptor, "kind"), "workflow"))
        return 0;
    if (!json_is_true(json_object_get(descriptor, "hasHandler")))
        return error_set(err, ERROR_INVALID, "the tool has no handler");
    if (description && !json_is_string(description))
        return error_set(err, ERROR_INVALID, "the tool's description must be a string");
    if (!schema_describes_object(schema))
        return error_set(err, ERROR_INVALID,
                         "the tool's input must be an object, as MCP requires, with a schema for "
                         "each of its \"properties\" and names in \"required\"");
    return 0;
}

/* Returns one for each connection, of the shape that it was declared with. */
static json_t *complete_bindings(json_t *connections, json_t *given, struct error *err)
{
    const char *role;
    json_t *each;
    json_auto_t *bindings = json_object();
    json_object_foreach (given, role, each) {
        if (!json_object_get(connections, role) ||
            text_equal(member_text(json_object_get(connections, role), "decl"), "catalog")) {
            error_fill(
                err, ERROR_INVALID,
                "the bundle has no connection \"%.100s\" to bind: use its key in `connections`",
                role);
            return NULL;
        }
    }
    json_object_foreach (connections, role, each) {
        json_t *bound = json_object_get(given, role) ? json_object_get(given, role)
                                                     : json_object_get(each, "integration");
        const char *decl = member_text(each, "decl");
        if (text_equal(decl, "catalog"))
            continue;
        if (text_equal(decl, "single") && json_array_size(bound) == 1)
            bound = json_array_get(bound, 0);
        if (!bound || (text_equal(decl, "single") && json_is_array(bound))) {
            error_fill(err, ERROR_INVALID,
                       "the connection \"%.100s\" must be bound to one upstream server", role);
            return NULL;
        }
        json_object_set_new(bindings, role,
                            text_equal(decl, "array") && !json_is_array(bound)
                                ? json_pack("[O]", bound)
                                : json_incref(bound));
    }
    return TAKE(bindings);
}

int app_publish(const struct caller *caller, const char *name, json_t *source, json_t *given,
                struct outcome *outcome, struct error *err)
{
    int64_t tenant = caller->selection.tenant;
    if (!text_made_of(name, TEXT_LOWER TEXT_UPPER TEXT_DIGITS "_-", APP_NAME_MAX))
        return error_set(err, ERROR_INVALID, "an app's name has up to %d letters, digits, _ and -",
                         APP_NAME_MAX);
    if (bundle_collect(caller, source, true, outcome, err) < 0 || outcome->kind)
        return outcome->kind ? 0 : -1;

    json_t *descriptor = json_object_get(
        json_object_get(json_object_get(outcome->result, "artifacts"), "default"), "descriptor");
    json_auto_t *bindings =
        complete_bindings(json_object_get(descriptor, "connections"), given, err);
    if (!bindings || check_descriptor(descriptor, err) < 0 ||
        bundle_check_bindings(tenant, bindings, err) < 0)
        return -1;

    json_t *app = json_pack("{ss sO sO ss}", "name", name, "descriptor", descriptor, "connections",
                            bindings, "published_at", clock_format(clock_now_ms()).text);
    json_decref(outcome->result);
    outcome->result = app;
    return store_put_app(tenant, app, json_string_value(source), err);
}

static json_t *input_schema(const json_t *descriptor)
{
    return schema_mend(json_object_get(descriptor, "inputJsonSchema"));
}

/* Of its annotations, only those that clients act on, and only with the type that MCP says. */
static json_t *hints(const json_t *annotations)
{
    static const char *const names[] = {"readOnlyHint", "destructiveHint", "idempotentHint",
                                        "openWorldHint"};
    json_t *kept = json_object();
    for (size_t i = 0; i < COUNT(names); i++)
        if (json_is_boolean(json_object_get(annotations, names[i])))
            json_object_set(kept, names[i], json_object_get(annotations, names[i]));
    return kept;
}

json_t *apps_describe(int64_t tenant)
{
    struct error err;
    json_t *tools = json_array();
    json_auto_t *apps = store_list_apps(tenant, &err);
    if (!apps)
        log_error("listing apps: %s", err.message);
    for (size_t i = 0; i < json_array_size(apps); i++) {
        const char *name = member_text(json_array_get(apps, i), "name");
        const json_t *descriptor = json_object_get(json_array_get(apps, i), "descriptor");
        if (text_equal(member_text(descriptor, "kind"), "tool"))
            json_array_append_new(
                tools, json_pack("{ss ss+ sO* so sO* so}", "tool", name, "name", APP_PREFIX, name,
                                 "description", json_object_get(descriptor, "description"),
                                 "inputSchema", input_schema(descriptor), "returns",
                                 json_object_get(descriptor, "outputJsonSchema"), "annotations",
                                 hints(json_object_get(descriptor, "annotations"))));
    }
    return tools;
}

static int run(const struct caller *caller, const char *name, json_t *input,
               struct outcome *outcome, struct error *err)
{
    json_auto_t *source = NULL;
    json_auto_t *app = store_get_app(caller->selection.tenant, name, &source, err);
    if (!app || caller->reserve(caller->context, 3 * json_string_length(source), err) < 0)
        return -1;
    json_auto_t *schema = input_schema(json_object_get(app, "descriptor"));
    const struct invocation invocation = {source, input, schema,
                                          .bindings = json_object_get(app, "connections")};
    return bundle_invoke(caller, &invocation, outcome, err);
}

json_t *app_call(const struct caller *caller, const struct target *target, json_t *arguments,
                 struct error *err)
{
    auto_outcome struct outcome outcome = {0};
    if (run(caller, target->tool, arguments, &outcome, err) < 0)
        return err->kind == ERROR_CANCELED ? NULL
                                           : dispatch_failure(tools_code(err), "%s", err->message);
    if (outcome.result)
        return dispatch_success(json_pack("{sb sO sO}", "success", true, "output", outcome.result,
                                          "logs", outcome.logs));

    bool is_input = text_equal(outcome.kind, "input");
    json_t *failure = dispatch_failure(is_input ? "invalid_tool_arguments" : "tool_error", "%s",
                                       json_string_value(outcome.message));
    json_object_set_new(json_object_get(failure, "error"), "details",
                        json_pack("{sb sO ss* ss sO}", "success", false, "error", outcome.message,
                                  "code", is_input ? "invalid" : NULL, "kind",
                                  is_input ? "invoke" : outcome.kind, "logs", outcome.logs));
    return failure;
}
