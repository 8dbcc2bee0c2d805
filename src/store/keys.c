#include "store/keys.h"

#include "base/text.h"
#include "store/sql.h"

#define SELECT_KEYS                                                                                \
    "SELECT k.id, hash, k.name, tenant, t.name, operator, built_in, k.created_ms, expires_ms "     \
    "FROM keys k JOIN tenants t ON t.id = tenant "

static void read_key(const struct rows *rows, struct key *key)
{
    *key = (struct key){
        .tenant = sql_int(rows, 3),
        .is_operator = sql_int(rows, 5),
        .built_in = sql_int(rows, 6),
        .created_ms = sql_int(rows, 7),
        .expires_ms = sql_int(rows, 8),
    };
    text_format(key->id, sizeof key->id, "%s", sql_text(rows, 0));
    text_format(key->hash, sizeof key->hash, "%s", sql_text(rows, 1));
    text_format(key->name, sizeof key->name, "%s", sql_text(rows, 2));
    text_format(key->tenant_name, sizeof key->tenant_name, "%s", sql_text(rows, 4));
}

struct addition {
    struct key *key;
    bool new_tenant;
};

static int add_key(void *argument, struct error *err)
{
    const struct addition *addition = argument;
    struct key *key = addition->key;
    int made = sql_run(err, "INSERT OR IGNORE INTO tenants (name, created_ms) VALUES (?, ?)", "ti",
                       key->tenant_name, key->created_ms);
    if (made == 0 && addition->new_tenant)
        return error_set(err, ERROR_EXISTS, "there is a tenant called %s already",
                         key->tenant_name);

    if (made < 0 ||
        (key->built_in &&
         sql_run(err, "DELETE FROM keys WHERE built_in AND name = ?", "t", key->name) < 0) ||
        sql_run(
            err,
            "INSERT INTO keys (id, hash, name, operator, built_in, created_ms, expires_ms, tenant) "
            "SELECT ?, ?, ?, ?, ?, ?, ?, id FROM tenants WHERE name = ?",
            "tttbbiit", key->id, key->hash, key->name, key->is_operator, key->built_in,
            key->created_ms, key->expires_ms, key->tenant_name) < 0)
        return -1;
    return store_find_key(key->id, key, err);
}

int store_add_key(struct key *key, bool new_tenant, struct error *err)
{
    return sql_durably(add_key, &(struct addition){key, new_tenant}, err);
}

int store_find_key(const char *id, struct key *key, struct error *err)
{
    auto_rows struct rows rows = sql_query(SELECT_KEYS "WHERE k.id = ?", "t", id);
    int found = sql_step(&rows, err);
    if (found > 0)
        read_key(&rows, key);
    return found;
}

int store_each_key(void (*visit)(const struct key *key, void *context), void *context,
                   struct error *err)
{
    auto_rows struct rows rows = sql_query(SELECT_KEYS "ORDER BY k.rowid", "");
    int result;
    while ((result = sql_step(&rows, err)) > 0) {
        struct key key;
        read_key(&rows, &key);
        visit(&key, context);
    }
    return result;
}

static int delete_key(void *id, struct error *err)
{
    return sql_run(err, "DELETE FROM keys WHERE id = ?", "t", id);
}

int store_delete_key(const char *id, struct error *err)
{
    return sql_durably(delete_key, (void *)id, err);
}
