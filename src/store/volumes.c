#include "store/volumes.h"

#include "base/clock.h"
#include "base/text.h"
#include "store/seal.h"
#include "store/sql.h"

#define SELECT "SELECT id, tenant, name, token, size_mb FROM volumes WHERE ?1 IN (0, tenant) "

static int add(void *argument, struct error *err)
{
    const struct volume *volume = argument;
    auto_buf struct buf sealed = BUF(SEALED_MAX);
    if (store_check_tenant(volume->tenant, err) < 0 ||
        seal(volume->token, volume->id, &sealed, err) < 0)
        return -1;
    int added = sql_run(err,
                        "INSERT INTO volumes (id, tenant, name, token, size_mb, created_ms) "
                        "VALUES (?, ?, ?, ?, ?, ?)",
                        "titxii", volume->id, volume->tenant, volume->name, &sealed,
                        volume->size_mb, clock_now_ms());
    if (added < 0 && err->kind == ERROR_EXISTS)
        return error_set(err, ERROR_EXISTS, "there is a volume called %s already", volume->name);
    return added;
}

int store_add_volume(const struct volume *volume, struct error *err)
{
    return sql_durably(add, (void *)volume, err);
}

static int read_next(struct rows *rows, struct volume *volume, struct error *err)
{
    int found = sql_step(rows, err);
    auto_buf struct buf token = BUF(SEALED_MAX);
    if (found <= 0 || unseal_column(rows, 3, sql_text(rows, 0), &token, err) < 0)
        return found ? -1 : 0;
    *volume = (struct volume){.tenant = sql_int(rows, 1), .size_mb = sql_int(rows, 4)};
    text_format(volume->id, sizeof volume->id, "%s", sql_text(rows, 0));
    text_format(volume->name, sizeof volume->name, "%s", sql_text(rows, 2));
    text_format(volume->token, sizeof volume->token, "%s", buf_str(&token));
    return 1;
}

int store_find_volume(int64_t tenant, const char *id, const char *name, struct volume *volume,
                      struct error *err)
{
    auto_rows struct rows rows =
        sql_query(SELECT "AND (id = ?2 OR (tenant = ?1 AND name = ?3))", "itt", tenant, id, name);
    int found = read_next(&rows, volume, err);
    return found ? MIN(found, 0)
                 : error_set(err, ERROR_NOT_FOUND, "volume '%s' not found", id ? id : name);
}

int store_each_volume(int64_t tenant,
                      int (*visit)(const struct volume *volume, void *context, struct error *err),
                      void *context, struct error *err)
{
    auto_rows struct rows rows = sql_query(SELECT "ORDER BY rowid", "i", tenant);
    struct volume volume;
    int result;
    while ((result = read_next(&rows, &volume, err)) > 0)
        if (visit(&volume, context, err) < 0)
            return -1;
    return result;
}

struct deletion {
    const char *id;
    int count;
};

static int delete_row(void *argument, struct error *err)
{
    struct deletion *deletion = argument;
    return deletion->count = sql_run(err, "DELETE FROM volumes WHERE id = ?", "t", deletion->id);
}

int store_delete_volume(const char *id, struct error *err)
{
    struct deletion deletion = {.id = id};
    return sql_durably(delete_row, &deletion, err) < 0 ? -1 : deletion.count;
}
