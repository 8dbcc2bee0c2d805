#include "tools/script/catalog.h"

#include "base/text.h"
#include "http/json.h"
#include "tools/script/apps.h"
#include "tools/upstream/upstream.h"

#include <ctype.h>

#define CALLER "caller"

static void add(json_t *list, const char *integration, const char *name, json_t *tool,
                const char *schema)
{
    json_t *path = text_equal(integration, CALLER) ? json_string(name)
                                                   : json_sprintf("%s.%s", integration, name);
    json_array_append_new(
        list, json_pack("{so ss ss sO* sO* sO*}", "path", path, "name", name, "integration",
                        integration, "description", json_object_get(tool, "description"),
                        "inputSchema", json_object_get(tool, schema), "outputSchema",
                        json_object_get(tool, text_equal(integration, "app") ? "returns"
                                                                             : "outputSchema")));
}

/* Takes the tools. Without an integration, each has its own. */
static void add_all(json_t *list, const char *integration, json_t *tools)
{
    for (size_t i = 0; i < json_array_size(tools); i++) {
        json_t *tool = json_array_get(tools, i);
        add(list, integration ? integration : member_text(tool, "server"),
            member_text(tool, json_object_get(tool, "tool") ? "tool" : "name"), tool,
            "inputSchema");
    }
    json_decref(tools);
}

json_t *catalog_list(const struct caller *caller, json_t *declared, const char *integration)
{
    const char *name;
    json_t *list = json_array(), *tool;
    if (!integration || text_equal(integration, "hutch"))
        add_all(list, "hutch", tools_describe(caller));
    if (!integration || text_equal(integration, "app"))
        add_all(list, "app", apps_describe(caller->selection.tenant));
    if (!integration || text_equal(integration, CALLER))
        json_object_foreach (declared, name, tool)
            add(list, CALLER, name, tool, "schema");
    add_all(list, NULL,
            upstream_tools(caller->selection.tenant, integration, dispatch_listing_wait(caller)));
    return list;
}

static bool is_alike(const char *a, const char *b)
{
    for (; *a && *b; a++, b++)
        if (*a != *b && (isalnum((unsigned char)*a) || isalnum((unsigned char)*b)))
            return false;
    return *a == *b;
}

const char *catalog_match(const json_t *items, const char *member, const char *wanted)
{
    const char *found = NULL;
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(items); i++) {
        const char *name = member_text(json_array_get(items, i), member);
        if (text_equal(name, wanted))
            return name;
        if (is_alike(name, wanted) && count++ == 0)
            found = name;
    }
    return count == 1 ? found : NULL;
}

/* A server that lists nothing is called anyway, to learn what is wrong with it. */
static bool find_upstream(const struct caller *caller, const char *wanted, const char *name,
                          struct target *target)
{
    json_auto_t *servers = upstream_servers(caller->selection.tenant);
    const char *server = catalog_match(servers, "name", wanted);
    json_auto_t *tools =
        server ? upstream_names(caller->selection.tenant, server, dispatch_listing_wait(caller))
               : NULL;
    const char *tool = json_array_size(tools) > 0 ? catalog_match(tools, "tool", name) : name;
    *target = (struct target){.source = FROM_UPSTREAM};
    return server && tool && text_format(target->server, sizeof target->server, "%s", server) &&
           text_format(target->tool, sizeof target->tool, "%s", tool);
}

static bool find_app(const struct caller *caller, const char *name, struct target *target)
{
    json_auto_t *apps = apps_describe(caller->selection.tenant);
    const char *app = catalog_match(apps, "tool", name);
    *target = (struct target){.source = FROM_APP};
    return app && text_format(target->tool, sizeof target->tool, "%s", app);
}

bool catalog_find(const struct caller *caller, json_t *declared, const char *path,
                  struct target *target)
{
    char integration[sizeof target->server];
    const char *dot = strchr(path, '.');
    *target = (struct target){.source = FROM_CALLER};
    if (json_object_get(declared, path))
        return text_format(target->tool, sizeof target->tool, "%s", path);
    if (!dot)
        return target_find(caller, path, target);

    if (!text_format(integration, sizeof integration, "%.*s", (int)(dot - path), path))
        return false;
    if (text_equal(integration, "hutch"))
        return target_find(caller, dot + 1, target) && target->source == FROM_HUTCH;
    return text_equal(integration, "app") ? find_app(caller, dot + 1, target)
                                          : find_upstream(caller, integration, dot + 1, target);
}

bool catalog_is(const json_t *entry, const struct target *target)
{
    const char *const integrations[] = {[FROM_HUTCH] = "hutch",
                                        [FROM_UPSTREAM] = target->server,
                                        [FROM_APP] = "app",
                                        [FROM_CALLER] = CALLER};
    return text_equal(member_text(entry, "integration"), integrations[target->source]) &&
           text_equal(member_text(entry, "name"), target->tool);
}
