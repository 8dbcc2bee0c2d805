#include "store/secrets.h"

#include "base/clock.h"
#include "store/seal.h"
#include "store/sql.h"

#define SECRETS_MAX 1000
#define COLUMNS "number, tenant, id, name, handle, metadata, version, created_ms, updated_ms"
#define NAMED "tenant = ?1 AND lower(?2) IN (id, name)"

struct change {
    struct secret_row row;
    const char *value;
    struct buf *sealed;
};

static int not_found(const char *which, struct error *err)
{
    return error_set(err, ERROR_NOT_FOUND, "there is no secret \"%s\"", which);
}

static int add(void *argument, struct error *err)
{
    const struct change *change = argument;
    const struct secret_row *row = &change->row;
    auto_buf struct buf sealed = BUF(SEALED_MAX);
    if (seal(change->value, row->id, &sealed, err) < 0)
        return -1;

    int added = sql_run(err,
                        "INSERT INTO secrets (tenant, id, name, handle, metadata, value, version, "
                        "  created_ms, updated_ms) SELECT ?1, ?2, ?3, ?4, ?5, ?6, 1, ?7, ?7 "
                        "WHERE (SELECT count(*) FROM secrets WHERE tenant = ?1) < ?8",
                        "ittttxii", row->tenant, row->id, row->name, row->handle, row->metadata,
                        &sealed, clock_now_ms(), (int64_t)SECRETS_MAX);
    if (added < 0 && err->kind == ERROR_EXISTS)
        return error_set(err, ERROR_EXISTS, "there is a secret \"%s\" already", row->name);
    return added ? added
                 : error_set(err, ERROR_LIMIT, "a tenant may have %d secrets: delete one first",
                             SECRETS_MAX);
}

int store_add_secret(const struct secret_row *row, const char *value, struct error *err)
{
    return sql_durably(add, &(struct change){*row, .value = value}, err);
}

/* Returns how many there were. */
static int visit_rows(struct rows *rows, secret_visitor *visit, void *context, struct error *err)
{
    int result, count = 0;
    for (; (result = sql_step(rows, err)) > 0; count++) {
        const struct secret_row row = {
            sql_int(rows, 0),  sql_int(rows, 1),  sql_text(rows, 2),
            sql_text(rows, 3), sql_text(rows, 4), sql_text(rows, 5),
            sql_int(rows, 6),  sql_int(rows, 7),  sql_int(rows, 8),
        };
        if (visit(&row, context, err) < 0)
            return -1;
    }
    return result < 0 ? -1 : count;
}

int store_find_secret(int64_t tenant, const char *which, secret_visitor *visit, void *context,
                      struct error *err)
{
    auto_rows struct rows rows =
        sql_query("SELECT " COLUMNS " FROM secrets WHERE " NAMED, "it", tenant, which);
    int found = visit_rows(&rows, visit, context, err);
    return found ? MIN(found, 0) : not_found(which, err);
}

int store_each_secret(int64_t tenant, int64_t after, int64_t limit, secret_visitor *visit,
                      void *context, struct error *err)
{
    auto_rows struct rows rows = sql_query(
        "SELECT " COLUMNS " FROM secrets WHERE tenant = ? AND number > ? ORDER BY number LIMIT ?",
        "iii", tenant, after, limit);
    return visit_rows(&rows, visit, context, err) < 0 ? -1 : 0;
}

/* A value is sealed to its row's id. */
static int seal_for(const struct secret_row *row, void *context, struct error *err)
{
    const struct change *change = context;
    return seal(change->value, row->id, change->sealed, err);
}

static int update(void *argument, struct error *err)
{
    struct change *change = argument;
    const struct secret_row *row = &change->row;
    auto_buf struct buf sealed = BUF(SEALED_MAX);
    change->sealed = &sealed;
    if (store_find_secret(row->tenant, row->name, seal_for, change, err) < 0)
        return -1;
    return sql_run(err,
                   "UPDATE secrets SET value = ?3, metadata = coalesce(?4, metadata), "
                   "  version = version + 1, updated_ms = ?5 WHERE " NAMED,
                   "itxti", row->tenant, row->name, &sealed, row->metadata, clock_now_ms());
}

int store_update_secret(int64_t tenant, const char *which, const char *value, const char *metadata,
                        struct error *err)
{
    return sql_durably(
        update,
        &(struct change){{.tenant = tenant, .name = which, .metadata = metadata}, .value = value},
        err);
}

static int delete_row(void *argument, struct error *err)
{
    const struct secret_row *row = argument;
    int deleted = sql_run(err, "DELETE FROM secrets WHERE " NAMED, "it", row->tenant, row->name);
    return deleted ? deleted : not_found(row->name, err);
}

int store_delete_secret(int64_t tenant, const char *which, struct error *err)
{
    return sql_durably(delete_row, &(struct secret_row){.tenant = tenant, .name = which}, err);
}

/* The row has the context of the sealing, and then the value. */
static int reveal(struct rows *rows, struct buf *value, struct error *err)
{
    int found = sql_step(rows, err);
    if (found <= 0)
        return found;
    auto_buf struct buf plain = BUF(SEALED_MAX);
    if (unseal_column(rows, 1, sql_text(rows, 0), &plain, err) < 0)
        return -1;
    buf_add_str(value, buf_str(&plain));
    return 1;
}

int store_reveal_secret(int64_t tenant, const char *handle, struct buf *value, struct error *err)
{
    auto_rows struct rows rows =
        sql_query("SELECT id, value FROM secrets WHERE tenant = ? AND handle = lower(?)", "it",
                  tenant, handle);
    return reveal(&rows, value, err);
}

int store_reveal_own_secret(const char *name, struct buf *value, struct error *err)
{
    auto_rows struct rows rows =
        sql_query("SELECT name, value FROM own_secrets WHERE name = ?", "t", name);
    return reveal(&rows, value, err);
}

static int add_own(void *argument, struct error *err)
{
    const struct change *change = argument;
    auto_buf struct buf sealed = BUF(SEALED_MAX);
    if (seal(change->value, change->row.name, &sealed, err) < 0)
        return -1;
    return sql_run(err, "INSERT INTO own_secrets (name, value) VALUES (?, ?)", "tx",
                   change->row.name, &sealed);
}

int store_add_own_secret(const char *name, const char *value, struct error *err)
{
    return sql_durably(add_own, &(struct change){{.name = name}, .value = value}, err);
}
