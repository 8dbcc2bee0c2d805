#include "store/tenants.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "store/sql.h"

int store_each_tenant(const char *name, void (*visit)(const struct tenant *tenant, void *context),
                      void *context, struct error *err)
{
    auto_rows struct rows rows = sql_query(
        "SELECT id, name, created_ms, blocked, (SELECT count(*) FROM keys WHERE tenant = t.id), "
        "  (SELECT count(*) FROM sandboxes WHERE tenant = t.id), "
        "  (SELECT count(*) FROM snapshots WHERE tenant = t.id) "
        "FROM tenants t WHERE ?1 IS NULL OR name = ?1 ORDER BY id",
        "t", name);
    int result;
    while ((result = sql_step(&rows, err)) > 0) {
        struct tenant tenant = {
            .id = sql_int(&rows, 0),
            .created_ms = sql_int(&rows, 2),
            .blocked = sql_int(&rows, 3),
            .key_count = sql_int(&rows, 4),
            .sandbox_count = sql_int(&rows, 5),
            .snapshot_count = sql_int(&rows, 6),
        };
        text_format(tenant.name, sizeof tenant.name, "%s", sql_text(&rows, 1));
        visit(&tenant, context);
    }
    return result;
}

int store_check_tenant(int64_t id, struct error *err)
{
    auto_rows struct rows rows =
        sql_query("SELECT 1 FROM tenants WHERE id = ? AND NOT blocked", "i", id);
    int found = sql_step(&rows, err);
    return found ? MIN(found, 0)
                 : error_set(err, ERROR_FORBIDDEN, "the operator has blocked this tenant");
}

bool store_tenant_is(int64_t id, const char *name)
{
    struct error unknown;
    auto_rows struct rows rows =
        sql_query("SELECT 1 FROM tenants WHERE id = ? AND name = ?", "it", id, name);
    return sql_step(&rows, &unknown) > 0;
}

void store_warn_of_unknown_tenants(const char *setting, const json_t *names)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        auto_rows struct rows rows = sql_query("SELECT 1 FROM tenants WHERE name = ?", "t", name);
        if (sql_step(&rows, &(struct error){0}) == 0)
            log_warning("%s names the tenant %s, which does not exist yet", setting, name);
    }
}

struct newcomer {
    const char *name;
    int64_t cap;
    int64_t id; /* 0 until it is found */
};

static int find_newcomer(struct newcomer *newcomer, struct error *err)
{
    auto_rows struct rows rows =
        sql_query("SELECT id FROM tenants WHERE name = ?", "t", newcomer->name);
    int found = sql_step(&rows, err);
    if (found > 0)
        newcomer->id = sql_int(&rows, 0);
    return found;
}

static int insert_newcomer(void *argument, struct error *err)
{
    struct newcomer *newcomer = argument;
    if (sql_run(err,
                "INSERT OR IGNORE INTO tenants (name, created_ms) SELECT ?, ? "
                "WHERE (SELECT count(*) FROM tenants WHERE name GLOB 'did:*') < ?",
                "tii", newcomer->name, clock_now_ms(), newcomer->cap) < 0)
        return -1;
    return find_newcomer(newcomer, err) < 0 ? -1 : 0;
}

int store_admit_did(const char *name, int64_t cap, int64_t *id, struct error *err)
{
    struct newcomer newcomer = {.name = name, .cap = cap};
    int found = find_newcomer(&newcomer, err);
    if (found < 0 || (!found && sql_durably(insert_newcomer, &newcomer, err) < 0))
        return -1;
    if (!newcomer.id)
        return error_set(err, ERROR_FORBIDDEN,
                         "this server takes no more users: it has reached ucan.max_tenants");
    *id = newcomer.id;
    return store_check_tenant(*id, err);
}

static int update_blocked(void *argument, struct error *err)
{
    const struct tenant *tenant = argument;
    return sql_run(err, "UPDATE tenants SET blocked = ? WHERE id = ?", "bi", tenant->blocked,
                   tenant->id);
}

int store_block_tenant(int64_t id, bool blocked, struct error *err)
{
    return sql_durably(update_blocked, &(struct tenant){.id = id, .blocked = blocked}, err);
}

static int delete_tenant(void *id, struct error *err)
{
    return sql_run(err, "DELETE FROM tenants WHERE id = ?", "i", *(int64_t *)id);
}

int store_delete_tenant(int64_t id, struct error *err)
{
    /* The log would keep what has been deleted until it happened to be overwritten. */
    return sql_durably(delete_tenant, &id, err) < 0
               ? -1
               : sql_script("PRAGMA wal_checkpoint(TRUNCATE)", err);
}

int store_ensure_tenant(const char *name, bool must_be_new, struct error *err)
{
    int made = sql_run(err, "INSERT OR IGNORE INTO tenants (name, created_ms) VALUES (?, ?)", "ti",
                       name, clock_now_ms());
    if (made == 0 && must_be_new)
        return error_set(err, ERROR_EXISTS, "there is a tenant called %s already", name);
    return MIN(made, 0);
}
