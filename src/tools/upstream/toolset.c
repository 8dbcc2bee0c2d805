#include "tools/upstream/toolset.h"

#include "base/log.h"
#include "base/text.h"
#include "http/json.h"
#include "tools/schema.h"
#include "tools/upstream/mirror.h"
#include "tools/upstream/names.h"

#define TOOLS_MAX 1000
#define LIST_BYTES_MAX (16 * MIB) /* of memory */
#define OBJECTIONS_LOGGED 10
#define PAGES_MAX 100
#define TOOL_NAME_MAX 256

#define PAGED "{\"type\":\"object\",\"properties\":{\"cursor\":{\"type\":\"string\"}}}"

static const struct extra {
    const char *tool;
    const char *method;
    bool is_for_prompts;
    const char *description;
    const char *schema;
} extras[] = {
    {"list_resources", "resources/list", false,
     "List this server's resources. For more, pass the nextCursor of the last page as cursor.",
     PAGED},
    {"read_resource", "resources/read", false, "Read one of this server's resources.",
     "{\"type\":\"object\",\"properties\":{\"uri\":{\"type\":\"string\"}},\"required\":[\"uri\"]}"},
    {"list_prompts", "prompts/list", true,
     "List this server's prompts. For more, pass the nextCursor of the last page as cursor.",
     PAGED},
    {"get_prompt", "prompts/get", true, "Get one of this server's prompts, filled in.",
     "{\"type\":\"object\",\"properties\":{\"name\":{\"type\":\"string\"},\"arguments\":{\"type\":"
     "\"object\",\"additionalProperties\":{\"type\":\"string\"}}},\"required\":[\"name\"]}"},
};

static json_t *sound_annotations(json_t *given)
{
    json_t *kept = json_is_object(given) ? json_object() : NULL, *value;
    const char *name;
    json_object_foreach (given, name, value)
        if (text_equal(name, "title") ? json_is_string(value) : json_is_boolean(value))
            json_object_set(kept, name, value);
    return kept;
}

static const char *objection(const struct toolset *toolset, const struct session *session,
                             const json_t *name, json_t *schema)
{
    size_t len = json_string_length(name);
    if (len == 0 || len > TOOL_NAME_MAX || strlen(json_string_value(name)) != len)
        return "it has no usable name";
    if (json_object_get(toolset->by_name, json_string_value(name)))
        return "an earlier one has the same name";
    if (!schema_describes_object(schema))
        return "its inputSchema is not that of an object";
    if (session->is_modern && !session->entry->is_stdio && !mirror_accepts(schema))
        return "an x-mcp-header in its inputSchema breaks the rules";
    return NULL;
}

static void add_tool(struct toolset *toolset, const struct session *session, const json_t *given)
{
    json_t *name = json_object_get(given, "name"), *output = json_object_get(given, "outputSchema");
    json_t *description = json_object_get(given, "description");
    json_auto_t *input = schema_mend(json_object_get(given, "inputSchema"));
    const char *reason = objection(toolset, session, name, input);
    if (reason) {
        if (toolset->left_out++ < OBJECTIONS_LOGGED)
            log_warning("the tool \"%.100s\" of the MCP server \"%s\" is left out: %s",
                        member_text(given, "name"), session->entry->name, reason);
        return;
    }
    json_t *tool =
        json_pack("{ss sO sO* sO sO* so*}", "server", session->entry->name, "tool", name,
                  "description", json_is_string(description) ? description : NULL, "inputSchema",
                  input, "outputSchema", schema_describes_object(output) ? output : NULL,
                  "annotations", sound_annotations(json_object_get(given, "annotations")));
    json_object_set(toolset->by_name, json_string_value(name), tool);
    json_array_append_new(toolset->tools, tool);
}

static int add_own(struct toolset *toolset, struct session *session, struct wait wait,
                   struct error *err)
{
    json_auto_t *params = json_object();
    size_t bytes = 0, count = 0;
    for (int pages = 0; pages < PAGES_MAX; pages++) {
        json_auto_t *page =
            session_ask(session, &(struct question){"tools/list", params, .wait = wait}, err);
        if (!page)
            return -1;
        const json_t *tools = json_object_get(page, "tools");
        if (!json_is_array(tools))
            return error_set(err, ERROR_INVALID, "its result has no array of tools");
        count += json_array_size(tools);
        auto_free char *text = json_dumps(tools, JSON_COMPACT);
        bytes += text ? json_footprint(text, strlen(text)) : LIST_BYTES_MAX;
        if (count > TOOLS_MAX || bytes > LIST_BYTES_MAX)
            break;
        for (size_t i = 0; i < json_array_size(tools); i++)
            add_tool(toolset, session, json_array_get(tools, i));
        if (!*member_text(page, "nextCursor"))
            return 0;
        json_object_set(params, "cursor", json_object_get(page, "nextCursor"));
    }
    return error_set(err, ERROR_INVALID,
                     "the list is longer than %d tools, %zu MiB of memory or %d pages", TOOLS_MAX,
                     LIST_BYTES_MAX / MIB, PAGES_MAX);
}

/* A tool of the server's own keeps its name, and the extra one gets a '_' after it. */
static void add_extra(struct toolset *toolset, const char *server, size_t index)
{
    const struct extra *extra = &extras[index];
    json_t *by_name = toolset->by_name;
    char name[TOOL_NAME_MAX + 2] = "";
    text_format(name, sizeof name, "%s", extra->tool);
    for (size_t len = strlen(name); json_object_get(by_name, name); name[len] = '\0')
        name[len++] = '_';
    json_object_set_new(by_name, name, json_integer((json_int_t)index));
    json_array_append_new(toolset->tools,
                          json_pack("{ss ss ss so s{sb}}", "server", server, "tool", name,
                                    "description", extra->description, "inputSchema",
                                    json_loads(extra->schema, 0, NULL), "annotations",
                                    "readOnlyHint", true));
}

struct toolset *toolset_retain(struct toolset *toolset)
{
    toolset->references++;
    return toolset;
}

void toolset_release(struct toolset *toolset)
{
    if (--toolset->references > 0)
        return;
    json_decref(toolset->tools);
    json_decref(toolset->by_name);
    free(toolset);
}

struct toolset *toolset_fetch(struct session *session, struct wait wait, struct error *err)
{
    auto_toolset struct toolset *toolset = malloc(sizeof *toolset);
    if (!toolset) {
        error_no_memory(err);
        return NULL;
    }
    *toolset = (struct toolset){1, json_array(), json_object(), 0};
    if (session->has_tools && add_own(toolset, session, wait, err) < 0) {
        error_prefix(err, "listing its tools");
        return NULL;
    }
    for (size_t i = 0; i < COUNT(extras); i++)
        if (extras[i].is_for_prompts ? session->has_prompts : session->has_resources)
            add_extra(toolset, session->entry->name, i);
    names_assign(session->entry->name, toolset->tools);
    return TAKE(toolset);
}

void toolset_list(const struct toolset *toolset, bool only_names, json_t *tools)
{
    for (size_t i = 0; i < json_array_size(toolset->tools); i++) {
        const json_t *tool = json_array_get(toolset->tools, i);
        json_array_append_new(tools, only_names
                                         ? json_pack("{ss ss}", "tool", member_text(tool, "tool"),
                                                     "name", member_text(tool, "name"))
                                         : json_deep_copy(tool));
    }
}

static json_t *as_text(json_t *value)
{
    auto_buf struct buf text = BUF(2 * MESSAGE_MAX);
    json_append(&text, json_incref(value));
    return text.failed ? NULL
                       : json_pack("[{ss ss%}]", "type", "text", "text", text.data, text.len);
}

/* Only since 2026-07-28 may structuredContent be other than an object. */
static json_t *shape_own(json_t *result)
{
    json_t *content = json_object_get(result, "content");
    json_t *structured = json_object_get(result, "structuredContent");
    bool is_only_structured = structured && json_array_size(content) == 0;
    if (!json_is_array(content) && !is_only_structured)
        return NULL;
    return json_pack("{so sO* so*}", "content",
                     is_only_structured ? as_text(structured) : json_incref(content),
                     "structuredContent", json_is_object(structured) ? structured : NULL, "isError",
                     json_is_true(json_object_get(result, "isError")) ? json_true() : NULL);
}

static json_t *shape_extra(json_t *result)
{
    static const char *const protocols[] = {"_meta", "resultType", "ttlMs", "cacheScope"};
    const json_t *contents = json_object_get(result, "contents");
    if (contents) {
        json_t *blocks = json_array();
        for (size_t i = 0; i < json_array_size(contents); i++)
            json_array_append_new(blocks, json_pack("{ss sO}", "type", "resource", "resource",
                                                    json_array_get(contents, i)));
        return json_pack("{so}", "content", blocks);
    }
    for (size_t i = 0; i < COUNT(protocols); i++)
        json_object_del(result, protocols[i]);
    return json_pack("{so sO}", "content", as_text(result), "structuredContent", result);
}

/* Only what the schema names is passed on, so that a caller cannot write the request's _meta. */
static json_t *extra_params(const struct extra *extra, const json_t *arguments)
{
    json_auto_t *schema = json_loads(extra->schema, 0, NULL);
    json_t *params = json_object(), *property;
    const char *name;
    json_object_foreach (json_object_get(schema, "properties"), name, property)
        if (!json_is_null(json_object_get(arguments, name)))
            json_object_set(params, name, json_object_get(arguments, name));
    return params;
}

json_t *toolset_call(const struct toolset *toolset, struct session *session,
                     struct upstream_call *call, struct wait wait, struct error *err)
{
    const json_t *tool = json_object_get(toolset->by_name, call->tool);
    if (!tool) {
        error_fill(err, ERROR_NOT_FOUND, "it has no tool \"%.200s\"", call->tool);
        return NULL;
    }
    const struct extra *extra = json_is_integer(tool) ? &extras[json_integer_value(tool)] : NULL;
    json_auto_t *params =
        extra ? extra_params(extra, call->arguments)
              : json_pack("{ss so}", "name", call->tool, "arguments",
                          call->arguments ? json_incref(call->arguments) : json_object());
    struct question question = {extra ? extra->method : "tools/call", params,
                                json_object_get(tool, "inputSchema"), .wait = wait,
                                .allowance = call->allowance};
    json_auto_t *result = session_ask(session, &question, err);
    json_t *shaped = !result ? NULL : extra ? shape_extra(result) : shape_own(result);
    if (result && !shaped)
        error_fill(err, ERROR_INVALID, "its result has no content");
    call->was_received = !extra && question.may_have_acted;
    call->is_outcome_unknown = !shaped && call->was_received && !question.was_refused;
    return shaped;
}
