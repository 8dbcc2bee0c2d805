#include "store/snapshots.h"

#include "base/clock.h"
#include "store/seal.h"

struct addition {
    const struct snapshot_row *row;
    struct buf *displaced;
};

static int take_name(const struct addition *addition, struct error *err)
{
    auto_rows struct rows rows =
        sql_query("UPDATE snapshots SET name = NULL WHERE tenant = ? AND name = ? RETURNING id",
                  "it", addition->row->tenant, addition->row->name);
    int result;
    while ((result = sql_step(&rows, err)) > 0)
        buf_add_str(addition->displaced, sql_text(&rows, 0));
    return result;
}

static int add(void *addition, struct error *err)
{
    const struct snapshot_row *row = ((struct addition *)addition)->row;
    auto_buf struct buf sealed = BUF(SEALED_MAX);
    if (seal(row->secrets, row->id, &sealed, err) < 0 || take_name(addition, err) < 0)
        return -1;
    return sql_run(err,
                   "INSERT INTO snapshots (id, tenant, name, sandbox, created_ms, settings, "
                   "secrets) VALUES (?, ?, ?, ?, ?, ?, ?)",
                   "tittitx", row->id, row->tenant, row->name, row->sandbox, clock_now_ms(),
                   row->settings, &sealed);
}

int store_add_snapshot(const struct snapshot_row *row, struct buf *displaced, struct error *err)
{
    return sql_durably(add, &(struct addition){row, displaced}, err);
}

int store_each_snapshot(const struct snapshot_query *query,
                        int (*visit)(const struct snapshot_row *row, void *context,
                                     struct error *err),
                        void *context, struct error *err)
{
    auto_rows struct rows rows =
        sql_query("SELECT number, id, tenant, name, sandbox, settings, secrets FROM snapshots "
                  "WHERE ?1 IN (0, tenant) AND (?2 IS NULL OR id = ?2) "
                  "  AND (?3 IS NULL OR ?3 IN (name, substr(name, 1, instr(name, ':') - 1))) "
                  "  AND (?4 IS NULL OR sandbox = ?4) AND (?5 = 0 OR number < ?5) "
                  "ORDER BY number DESC LIMIT ?6",
                  "itttii", query->tenant, query->id, query->name, query->sandbox, query->before,
                  query->limit ? query->limit : -1);
    int result;
    while ((result = sql_step(&rows, err)) > 0) {
        auto_buf struct buf secrets = BUF(SEALED_MAX);
        if (unseal_column(&rows, 6, sql_text(&rows, 1), &secrets, err) < 0)
            return -1;
        const struct snapshot_row row = {
            .number = sql_int(&rows, 0),
            .id = sql_text(&rows, 1),
            .tenant = sql_int(&rows, 2),
            .name = *sql_text(&rows, 3) ? sql_text(&rows, 3) : NULL,
            .sandbox = sql_text(&rows, 4),
            .settings = sql_text(&rows, 5),
            .secrets = buf_str(&secrets),
        };
        if (visit(&row, context, err) < 0)
            return -1;
    }
    return result;
}

static int delete_row(void *id, struct error *err)
{
    int deleted = sql_run(err, "DELETE FROM snapshots WHERE id = ?", "t", id);
    return deleted ? deleted : error_set(err, ERROR_NOT_FOUND, "the snapshot has been deleted");
}

int store_delete_snapshot(const char *id, struct error *err)
{
    return sql_durably(delete_row, (void *)id, err);
}
