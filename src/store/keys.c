#include "store/keys.h"

#include "base/text.h"
#include "store/sql.h"

#define KEYS_PER_PAIR 1000
#define SELECT_KEYS                                                                                \
    "SELECT k.id, hash, k.name, tenant, t.name, operator, built_in, k.created_ms, expires_ms, "    \
    "blocked, pair, kind, holds, profiles, templates "                                             \
    "FROM keys k JOIN tenants t ON t.id = tenant "

static void read_key(const struct rows *rows, struct key *key)
{
    *key = (struct key){
        .tenant = sql_int(rows, 3),
        .is_operator = sql_int(rows, 5),
        .built_in = sql_int(rows, 6),
        .created_ms = sql_int(rows, 7),
        .expires_ms = sql_int(rows, 8),
        .tenant_blocked = sql_int(rows, 9),
        .rights.holds = (unsigned)sql_int(rows, 12),
    };
    struct rights *rights = &key->rights;
    text_format(rights->kind, sizeof rights->kind, "%s", sql_text(rows, 11));
    text_format(rights->profiles, sizeof rights->profiles, "%s", sql_text(rows, 13));
    text_format(rights->templates, sizeof rights->templates, "%s", sql_text(rows, 14));
    text_format(key->pair, sizeof key->pair, "%s", sql_text(rows, 10));
    text_format(key->id, sizeof key->id, "%s", sql_text(rows, 0));
    text_format(key->hash, sizeof key->hash, "%s", sql_text(rows, 1));
    text_format(key->name, sizeof key->name, "%s", sql_text(rows, 2));
    text_format(key->tenant_name, sizeof key->tenant_name, "%s", sql_text(rows, 4));
}

/* Clients that mint keys let them expire, and never remove one. */
static int make_room_in_pair(const struct key *key, struct error *err)
{
    if (sql_run(err, "DELETE FROM keys WHERE pair = ? AND expires_ms <= ?", "ti", key->pair,
                key->created_ms) < 0)
        return -1;
    auto_rows struct rows rows =
        sql_query("SELECT count(*) FROM keys WHERE pair = ?", "t", key->pair);
    if (sql_step(&rows, err) < 0)
        return -1;
    if (sql_int(&rows, 0) >= KEYS_PER_PAIR)
        return error_set(
            err, ERROR_LIMIT,
            "this pair has %d live keys already: reuse one, or give new ones a ttl_seconds",
            KEYS_PER_PAIR);
    return 0;
}

struct addition {
    struct key *key;
    bool new_tenant;
};

static int add_key(void *argument, struct error *err)
{
    const struct addition *addition = argument;
    struct key *key = addition->key;
    if (store_ensure_tenant(key->tenant_name, addition->new_tenant, err) < 0 ||
        (key->pair[0] && make_room_in_pair(key, err) < 0) ||
        (key->built_in &&
         sql_run(err, "DELETE FROM keys WHERE built_in AND name = ?", "t", key->name) < 0) ||
        sql_run(err,
                "INSERT INTO keys (id, hash, name, operator, built_in, created_ms, expires_ms, "
                "pair, kind, holds, profiles, templates, tenant) "
                "SELECT ?, ?, ?, ?, ?, ?, ?, nullif(?, ''), ?, ?, ?, ?, id "
                "FROM tenants WHERE name = ?",
                "tttbbiittittt", key->id, key->hash, key->name, key->is_operator, key->built_in,
                key->created_ms, key->expires_ms, key->pair, key->rights.kind,
                (int64_t)key->rights.holds, key->rights.profiles, key->rights.templates,
                key->tenant_name) < 0)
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

int store_each_key(const char *pair, void (*visit)(const struct key *key, void *context),
                   void *context, struct error *err)
{
    auto_rows struct rows rows =
        sql_query(SELECT_KEYS "WHERE ?1 IS NULL OR pair = ?1 ORDER BY k.rowid", "t", pair);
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
