#include "store/pairs.h"

#include "base/text.h"
#include "store/seal.h"

struct addition {
    const struct pair *pair;
    bool new_tenant;
};

static int add_pair(void *argument, struct error *err)
{
    const struct addition *addition = argument;
    const struct pair *pair = addition->pair;
    auto_buf struct buf sealed = BUF(KIB);
    if (seal(pair->secret_key, pair->access_key, &sealed, err) < 0 ||
        store_ensure_tenant(pair->tenant_name, addition->new_tenant, err) < 0)
        return -1;
    return sql_run(err,
                   "INSERT INTO pairs (access_key, secret_key, name, created_ms, tenant) "
                   "SELECT ?, ?, ?, ?, id FROM tenants WHERE name = ?",
                   "txtit", pair->access_key, &sealed, pair->name, pair->created_ms,
                   pair->tenant_name);
}

int store_add_pair(const struct pair *pair, bool new_tenant, struct error *err)
{
    return sql_durably(add_pair, &(struct addition){pair, new_tenant}, err);
}

int store_each_pair(const char *which, void (*visit)(const struct pair *pair, void *context),
                    void *context, struct error *err)
{
    auto_rows struct rows rows =
        sql_query("SELECT access_key, secret_key, p.name, tenant, t.name, p.created_ms "
                  "FROM pairs p JOIN tenants t ON t.id = tenant "
                  "WHERE ?1 IS NULL OR ?1 IN (access_key, p.name) ORDER BY p.rowid",
                  "t", which);
    int result;
    while ((result = sql_step(&rows, err)) > 0) {
        auto_buf struct buf secret = BUF(KIB);
        if (unseal_column(&rows, 1, sql_text(&rows, 0), &secret, err) < 0)
            return -1;
        struct pair pair = {.tenant = sql_int(&rows, 3), .created_ms = sql_int(&rows, 5)};
        text_format(pair.access_key, sizeof pair.access_key, "%s", sql_text(&rows, 0));
        text_format(pair.secret_key, sizeof pair.secret_key, "%s", buf_str(&secret));
        text_format(pair.name, sizeof pair.name, "%s", sql_text(&rows, 2));
        text_format(pair.tenant_name, sizeof pair.tenant_name, "%s", sql_text(&rows, 4));
        visit(&pair, context);
    }
    return result;
}

static int delete_pair(void *access_key, struct error *err)
{
    return sql_run(err, "DELETE FROM pairs WHERE access_key = ?", "t", access_key);
}

int store_delete_pair(const char *access_key, struct error *err)
{
    return sql_durably(delete_pair, (void *)access_key, err);
}
