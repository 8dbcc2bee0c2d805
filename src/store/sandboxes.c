#include "store/sandboxes.h"

#include "store/seal.h"

#define SECRETS_MAX (4 * MIB)

int store_add_sandbox(const struct sandbox_row *row, struct error *err)
{
    auto_buf struct buf sealed = BUF(SECRETS_MAX);
    if (seal(row->secrets, row->id, &sealed, err) < 0)
        return -1;
    return sql_run(
        err,
        "INSERT INTO sandboxes (id, tenant, state, started_ms, deadline_ms, settings, secrets) "
        "VALUES (?, ?, ?, ?, ?, ?, ?)",
        "titiitx", row->id, row->tenant, row->state, row->started_ms, row->deadline_ms,
        row->settings, &sealed);
}

int store_set_sandbox_deadline(const char *id, int64_t deadline_ms, struct error *err)
{
    return sql_run(err, "UPDATE sandboxes SET deadline_ms = ? WHERE id = ?", "it", deadline_ms, id);
}

int store_delete_sandbox(const char *id, struct error *err)
{
    return sql_run(err, "DELETE FROM sandboxes WHERE id = ?", "t", id);
}

int store_each_sandbox(int (*visit)(const struct sandbox_row *row, struct error *err),
                       struct error *err)
{
    auto_rows struct rows rows =
        sql_query("SELECT id, tenant, state, started_ms, deadline_ms, settings, secrets "
                  "FROM sandboxes ORDER BY started_ms, id",
                  "");
    int result;
    while ((result = sql_step(&rows, err)) > 0) {
        auto_buf struct buf secrets = BUF(SECRETS_MAX);
        if (unseal_column(&rows, 6, sql_text(&rows, 0), &secrets, err) < 0)
            return -1;
        const struct sandbox_row row = {
            .id = sql_text(&rows, 0),
            .tenant = sql_int(&rows, 1),
            .state = sql_text(&rows, 2),
            .started_ms = sql_int(&rows, 3),
            .deadline_ms = sql_int(&rows, 4),
            .settings = sql_text(&rows, 5),
            .secrets = buf_str(&secrets),
        };
        if (visit(&row, err) < 0)
            return -1;
    }
    return result;
}
