/* The operator's management of tenants. */
#include "api/services.h"
#include "sandbox/tenant.h"
#include "tools/tools.h"

static void add_to(const struct tenant *tenant, void *array)
{
    json_array_append_new(array,
                          json_pack("{ss sb sI sI sI ss}", "name", tenant->name, "blocked",
                                    tenant->blocked, "keys", tenant->key_count, "sandboxes",
                                    tenant->sandbox_count, "snapshots", tenant->snapshot_count,
                                    "created_at", clock_format(tenant->created_ms).text));
}

static int list(struct request *req, struct error *err)
{
    json_auto_t *tenants = json_array();
    return store_each_tenant(NULL, add_to, tenants, err) < 0 ? -1
                                                             : reply_json(req, 200, TAKE(tenants));
}

static void keep_id(const struct tenant *tenant, void *id)
{
    *(int64_t *)id = tenant->id;
}

static int change(struct request *req, int (*action)(int64_t tenant, struct error *err),
                  struct error *err)
{
    int64_t id = 0;
    const char *name = request_param(req, "name");
    if (store_each_tenant(name, keep_id, &id, err) < 0)
        return -1;
    if (!id)
        return error_set(err, ERROR_NOT_FOUND, "there is no tenant called \"%s\"", name);
    if (id == req->tenant)
        return error_set(err, ERROR_INVALID,
                         "%s is the operator's own tenant, which cannot be blocked or erased",
                         name);
    return action(id, err) < 0 ? -1 : reply_empty(req, 204);
}

static int block(struct request *req, struct error *err)
{
    return change(req, tenant_block, err);
}

static int unblock(struct request *req, struct error *err)
{
    return change(req, tenant_unblock, err);
}

static int erase_with_files(int64_t tenant, struct error *err)
{
    return tenant_erase(tenant, err) < 0 || uploads_erase(tenant, err) < 0
               ? -1
               : tools_erase_tenant(tenant, err);
}

static int erase(struct request *req, struct error *err)
{
    return change(req, erase_with_files, err);
}

static const struct route routes[] = {
    {"GET", "/v1/tenants", NEEDS_OPERATOR, BY_ACCESS, list},
    {"POST", "/v1/tenants/{name}/block", NEEDS_OPERATOR, BY_ACCESS, block},
    {"POST", "/v1/tenants/{name}/unblock", NEEDS_OPERATOR, BY_ACCESS, unblock},
    {"DELETE", "/v1/tenants/{name}", NEEDS_OPERATOR, BY_ACCESS, erase},
    {0},
};

const struct service v1_tenants_service = {routes, refuse_plainly};
