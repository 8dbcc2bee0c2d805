#include "tools/script/discover.h"

#include "base/text.h"
#include "http/json.h"
#include "tools/script/catalog.h"
#include "tools/script/rank.h"
#include "tools/script/typescript.h"
#include "tools/upstream/upstream.h"

#define SUGGESTIONS 5
#define SUGGESTED_FOR_MAX 128 /* bytes of a path */
#define MCP_RESULT "{ content: Array<{ type: string; text?: string }>; structuredContent?: %s }"

struct asked {
    const char *query;
    const char *integration;
    int64_t limit;
    int64_t offset;
};

/* A model that passes a bare string means the query. */
static int read_asked(json_t *args, struct asked *asked, struct error *err)
{
    *asked = (struct asked){json_is_string(args) ? json_string_value(args) : "", .limit = 12};
    if (member_check_known(args, (const char *[]){"query", "namespace", "limit", "offset", NULL},
                           err) < 0 ||
        member_str(args, "query", &asked->query, err) < 0 ||
        member_str(args, "namespace", &asked->integration, err) < 0 ||
        member_int(args, "limit", 1, INT32_MAX, &asked->limit, err) < 0 ||
        member_int(args, "offset", 0, INT32_MAX, &asked->offset, err) < 0)
        return -1;
    asked->integration = asked->integration && *asked->integration ? asked->integration : NULL;
    return 0;
}

static json_t *page_of(json_t *all, const struct asked *asked)
{
    json_t *items = json_array();
    int64_t total = (int64_t)json_array_size(all), end = asked->offset + asked->limit;
    for (int64_t i = asked->offset; i < MIN(end, total); i++)
        json_array_append(items, json_array_get(all, (size_t)i));
    return json_pack("{so sI sb so}", "items", items, "total", total, "hasMore", end < total,
                     "nextOffset", end < total ? json_integer(end) : json_null());
}

static bool comes_before(const json_t *a, const json_t *b)
{
    json_int_t lead = json_integer_value(json_object_get(a, "score")) -
                      json_integer_value(json_object_get(b, "score"));
    return lead ? lead > 0 : strcmp(member_text(a, "path"), member_text(b, "path")) < 0;
}

/* Keeps the best first, and then goes by path. */
static void add_scored(json_t *found, const json_t *entry, int score)
{
    json_t *item =
        json_pack("{ss ss sO* ss si}", "path", member_text(entry, "path"), "name",
                  member_text(entry, "name"), "description", json_object_get(entry, "description"),
                  "integration", member_text(entry, "integration"), "score", score);
    size_t at = json_array_size(found);
    while (at > 0 && comes_before(item, json_array_get(found, at - 1)))
        at--;
    json_array_insert_new(found, at, item);
}

static json_t *search(const struct caller *caller, json_t *declared, json_t *args,
                      struct error *err)
{
    struct asked asked;
    if (read_asked(args, &asked, err) < 0)
        return NULL;
    bool has_words = rank_has_words(asked.query);
    json_auto_t *found = json_array(), *servers = upstream_servers(caller->selection.tenant);
    const char *server =
        asked.integration ? catalog_match(servers, "name", asked.integration) : NULL;
    asked.integration = server ? server : asked.integration;
    json_auto_t *all =
        has_words || asked.integration ? catalog_list(caller, declared, asked.integration) : NULL;
    for (size_t i = 0; i < json_array_size(all); i++) {
        int score = has_words ? rank_tool(json_array_get(all, i), asked.query) : 0;
        if (score > 0 || !has_words)
            add_scored(found, json_array_get(all, i), score);
    }
    return page_of(found, &asked);
}

/* Those that a search would find, and those that are a slip of the pen away. */
static json_t *suggest(const json_t *all, const char *path)
{
    json_auto_t *found = json_array();
    for (size_t i = 0; i < json_array_size(all) && strlen(path) <= SUGGESTED_FOR_MAX; i++) {
        const json_t *entry = json_array_get(all, i);
        size_t distance = MIN(text_distance(path, member_text(entry, "path")),
                              text_distance(path, member_text(entry, "name")));
        int score = distance <= 2 ? INT32_MAX - (int)distance : rank_tool(entry, path);
        if (score > 0)
            add_scored(found, entry, score);
    }
    json_t *paths = json_array();
    for (size_t i = 0; i < MIN(json_array_size(found), SUGGESTIONS); i++)
        json_array_append(paths, json_object_get(json_array_get(found, i), "path"));
    return paths;
}

json_t *discover_refusal(const struct caller *caller, json_t *declared, const char *path)
{
    json_auto_t *all = catalog_list(caller, declared, NULL), *near = suggest(all, path);
    const char *best = json_string_value(json_array_get(near, 0));
    return dispatch_failure("tool_not_found",
                            "there is no tool \"%.200s\"%s%s: find one with tools.search({ query "
                            "}), and its type with tools.describe.tool({ path })",
                            path, best ? ", though there is " : "", best ? best : "");
}

/* The type of `data`, in what a call resolves to. */
static json_t *output_type(const json_t *entry, const struct target *target, json_t *definitions)
{
    json_auto_t *declared = typescript_of(json_object_get(entry, "outputSchema"), definitions);
    if (target->source == FROM_UPSTREAM)
        return json_sprintf(MCP_RESULT, json_string_value(declared));
    if (target->source == FROM_APP)
        return json_sprintf("{ success: boolean; output: %s; logs: string[] }",
                            json_string_value(declared));
    return target->source == FROM_CALLER
               ? TAKE(declared)
               : json_string("{ success: boolean; [member: string]: unknown }");
}

static json_t *describe(const struct caller *caller, json_t *declared, json_t *args,
                        struct error *err)
{
    const char *path = json_is_string(args) ? json_string_value(args) : member_text(args, "path");
    if (!*path) {
        error_fill(err, ERROR_INVALID,
                   "tools.describe.tool takes { path }, as tools.search gives it");
        return NULL;
    }
    struct target target;
    bool is_found = catalog_find(caller, declared, path, &target);
    json_auto_t *all = catalog_list(caller, declared, NULL), *definitions = json_object();
    for (size_t i = 0; is_found && i < json_array_size(all); i++) {
        const json_t *entry = json_array_get(all, i);
        if (catalog_is(entry, &target))
            return json_pack("{ss ss ss so so sO}", "path", member_text(entry, "path"), "name",
                             member_text(entry, "name"), "description",
                             member_text(entry, "description"), "inputTypeScript",
                             typescript_of(json_object_get(entry, "inputSchema"), definitions),
                             "outputTypeScript", output_type(entry, &target, definitions),
                             "typeScriptDefinitions", definitions);
    }
    return json_pack("{ss ss s{ss ss so}}", "path", path, "name",
                     strrchr(path, '.') ? strrchr(path, '.') + 1 : path, "error", "code",
                     "tool_not_found", "message", "there is no such tool", "suggestions",
                     suggest(all, path));
}

static void add_integration(json_t *found, const json_t *all, const char *id, const json_t *server,
                            const char *query)
{
    int count = 0;
    for (size_t i = 0; i < json_array_size(all); i++)
        count += text_equal(member_text(json_array_get(all, i), "integration"), id);
    if ((count > 0 || server) && strcasestr(id, query))
        json_array_append_new(found, json_pack("{ss ss ss si sO* sO*}", "id", id, "name", id,
                                               "kind", server ? "mcp" : id, "toolCount", count,
                                               "state", json_object_get(server, "state"),
                                               "lastError", json_object_get(server, "lastError")));
}

static json_t *list_integrations(const struct caller *caller, json_t *declared, json_t *args,
                                 struct error *err)
{
    static const char *const own[] = {"hutch", "app", "caller"};
    struct asked asked;
    if (read_asked(args, &asked, err) < 0)
        return NULL;
    json_auto_t *all = catalog_list(caller, declared, NULL),
                *servers = upstream_servers(caller->selection.tenant), *found = json_array();
    for (size_t i = 0; i < COUNT(own); i++)
        add_integration(found, all, own[i], NULL, asked.query);
    for (size_t i = 0; i < json_array_size(servers); i++)
        add_integration(found, all, member_text(json_array_get(servers, i), "name"),
                        json_array_get(servers, i), asked.query);
    return page_of(found, &asked);
}

discovery *discover_find(const char *path)
{
    return text_equal(path, "search")                       ? search
           : text_equal(path, "describe.tool")              ? describe
           : text_equal(path, "executor.integrations.list") ? list_integrations
                                                            : NULL;
}
