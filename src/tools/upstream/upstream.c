#include "tools/upstream/upstream.h"

#include "base/lock.h"
#include "base/log.h"
#include "sandbox/sandbox.h"
#include "store/upstreams.h"
#include "tools/upstream/carrier.h"
#include "tools/upstream/catalog.h"
#include "tools/upstream/tenancy.h"
#include "tools/upstream/watch.h"

const struct upstream_settings *upstream_settings;

static int restore(struct error *err)
{
    auto_buf struct buf text = BUF(UPSTREAM_LIST_MAX);
    auto_set struct set set = {0};
    if (store_load_upstreams(&text, err) < 0 ||
        (text.len > 0 && set_read((struct span){text.data, text.len}, false, &set, err) < 0))
        return -1;
    catalog_replace(false, &set);
    return 0;
}

/* A stored list that is no good must not stop the server, for only the API can replace it. */
int upstream_start(const struct upstream_settings *settings, struct error *err)
{
    upstream_settings = settings;
    if (restore(err) < 0)
        log_error("the MCP servers from the API are left out: %s", err->message);
    return settings->file[0] ? watch_start(settings->file, err) : 0;
}

void upstream_stop(void)
{
    carriers_kill_processes();
}

int upstream_replace(const struct buf *text, struct error *err)
{
    static pthread_mutex_t in_order = PTHREAD_MUTEX_INITIALIZER;
    auto_set struct set set = {0};
    if (set_read((struct span){buf_str(text), text->len}, false, &set, err) < 0)
        return -1;
    HOLD(&in_order);
    if (store_save_upstreams(buf_str(text), err) < 0)
        return -1;
    catalog_replace(false, &set);
    return 0;
}

static json_t *list(int64_t tenant, const char *server, bool only_names, struct wait wait)
{
    auto_set struct set set = {0};
    catalog_select(tenant, server, &set);
    for (size_t i = 0; i < set.count; i++)
        if (!set.entries[i]->is_disabled)
            tenancy_prepare(set.entries[i], tenant, server != NULL);

    json_t *tools = json_array();
    for (size_t i = 0; i < set.count; i++) {
        auto_toolset struct toolset *toolset =
            tenancy_tools(set.entries[i], tenant, server != NULL, wait);
        if (toolset)
            toolset_list(toolset, only_names, tools);
    }
    return tools;
}

json_t *upstream_tools(int64_t tenant, const char *server, struct wait wait)
{
    return list(tenant, server, false, wait);
}

json_t *upstream_names(int64_t tenant, const char *server, struct wait wait)
{
    return list(tenant, server, true, wait);
}

json_t *upstream_servers(int64_t tenant)
{
    auto_set struct set set = {0};
    catalog_select(tenant, NULL, &set);
    json_t *servers = json_array();
    for (size_t i = 0; i < set.count; i++) {
        const struct entry *entry = set.entries[i];
        json_t *server = json_pack("{ss ss ss}", "name", entry->name, "transport",
                                   entry->is_stdio ? "stdio" : "http", "source",
                                   entry->is_from_file ? "file" : "api");
        json_object_update_new(server, tenancy_describe(entry, tenant));
        if (tenant == ANY_TENANT)
            json_object_set_new(server, "tenants",
                                entry->tenants ? json_deep_copy(entry->tenants)
                                               : json_pack("[s]", DEFAULT_TENANT));
        json_array_append_new(servers, server);
    }
    return servers;
}

static const char *code_for(const struct error *err)
{
    static const char *const codes[ERROR_KIND_COUNT] = {
        [ERROR_UNAUTHENTICATED] = "auth_unavailable",
        [ERROR_TIMEOUT] = "timeout",
        [ERROR_LIMIT] = "limit",
        [ERROR_INVALID] = "server_error",
        [ERROR_NOT_FOUND] = "tool_not_found",
    };
    return codes[err->kind] ? codes[err->kind] : "transport_error";
}

json_t *upstream_call(struct upstream_call *call, struct error *err)
{
    auto_set struct set set = {0};
    catalog_select(call->tenant, call->server, &set);
    call->is_outcome_unknown = false;
    json_t *result = NULL;
    if (set.count == 0 || set.entries[0]->is_disabled)
        error_fill(err, ERROR_NOT_FOUND, "there is no MCP server \"%.100s\"", call->server);
    else if (!(result = tenancy_call(set.entries[0], call, err)))
        error_prefix(err, "the MCP server \"%s\"", call->server);
    call->code = result ? NULL : code_for(err);
    return result;
}
