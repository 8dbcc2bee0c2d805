#include "store/sandboxes.h"

#include "base/clock.h"
#include "base/lock.h"
#include "base/thread.h"
#include "store/seal.h"
#include <jansson.h>

#define RETRY_ENDINGS_MS 1000
#define COLUMNS                                                                                    \
    "id, tenant, started_ms, settings, secrets, state, deadline_ms, paused_ms, retention_s"

int store_add_sandbox(const struct sandbox_row *row, struct error *err)
{
    auto_buf struct buf sealed = BUF(SEALED_MAX);
    if (seal(row->secrets, row->id, &sealed, err) < 0)
        return -1;
    return sql_run(err, "INSERT INTO sandboxes (" COLUMNS ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                   "tiitxtiii", row->id, row->tenant, row->started_ms, row->settings, &sealed,
                   row->state, row->deadline_ms, row->paused_ms, row->retention_s);
}

static int update(void *argument, struct error *err)
{
    const struct sandbox_row *row = argument;
    return sql_run(err,
                   "UPDATE sandboxes SET state = ?, deadline_ms = ?, paused_ms = ?, "
                   "  retention_s = ? WHERE id = ?",
                   "tiiit", row->state, row->deadline_ms, row->paused_ms, row->retention_s,
                   row->id);
}

int store_update_sandbox(const struct sandbox_row *row, bool durably, struct error *err)
{
    return durably ? sql_durably(update, (void *)row, err) : update((void *)row, err);
}

static int update_secrets(void *argument, struct error *err)
{
    const struct sandbox_row *row = argument;
    auto_buf struct buf sealed = BUF(SEALED_MAX);
    if (seal(row->secrets, row->id, &sealed, err) < 0)
        return -1;
    return sql_run(err, "UPDATE sandboxes SET secrets = ? WHERE id = ?", "xt", &sealed, row->id);
}

int store_update_sandbox_secrets(const char *id, const char *secrets, struct error *err)
{
    return sql_durably(update_secrets, &(struct sandbox_row){.id = id, .secrets = secrets}, err);
}

struct end {
    const char *id;
    const char *reason;
    int64_t at_ms;
};

/* Each is [id, reason, time]. A thread is trying them for as long as this is not NULL. */
static json_t *overdue;
static pthread_mutex_t overdue_lock = PTHREAD_MUTEX_INITIALIZER;

static int move_to_endings(void *argument, struct error *err)
{
    const struct end *end = argument;
    if (sql_run(err,
                "INSERT INTO endings (id, tenant, started_ms, ended_ms, reason, settings) "
                "SELECT id, tenant, started_ms, ?, ?, settings FROM sandboxes WHERE id = ?",
                "itt", end->at_ms, end->reason, end->id) < 0)
        return -1;
    return sql_run(err, "DELETE FROM sandboxes WHERE id = ?", "t", end->id);
}

/* Returns whether any are left. */
static bool record_overdue(void)
{
    HOLD(&overdue_lock);
    for (size_t left = json_array_size(overdue); left > 0; left--) {
        struct error err;
        const json_t *last = json_array_get(overdue, left - 1);
        struct end end = {json_string_value(json_array_get(last, 0)),
                          json_string_value(json_array_get(last, 1)),
                          json_integer_value(json_array_get(last, 2))};
        if (sql_together(move_to_endings, &end, &err) < 0 && err.kind == ERROR_NO_SPACE)
            return true;
        json_array_remove(overdue, left - 1);
    }
    json_decref(TAKE(overdue));
    return false;
}

static void *retry_endings(void *unused)
{
    do
        clock_sleep_ms(RETRY_ENDINGS_MS);
    while (record_overdue());
    return NULL;
}

/* Should this fail too, the next server drops the row. */
static void put_off(const struct end *end)
{
    HOLD(&overdue_lock);
    if (!overdue && thread_start(retry_endings, NULL, &(struct error){0}) == 0)
        overdue = json_array();
    json_array_append_new(overdue, json_pack("[ssI]", end->id, end->reason, end->at_ms));
}

int store_end_sandbox(const char *id, const char *reason, struct error *err)
{
    struct end end = {id, reason, clock_now_ms()};
    int result = sql_together(move_to_endings, &end, err);
    if (result < 0 && err->kind == ERROR_NO_SPACE)
        put_off(&end);
    return result;
}

int store_each_sandbox(int (*visit)(const struct sandbox_row *row, struct error *err),
                       struct error *err)
{
    auto_rows struct rows rows =
        sql_query("SELECT " COLUMNS " FROM sandboxes ORDER BY started_ms, id", "");
    int result;
    while ((result = sql_step(&rows, err)) > 0) {
        auto_buf struct buf secrets = BUF(SEALED_MAX);
        if (unseal_column(&rows, 4, sql_text(&rows, 0), &secrets, err) < 0)
            return -1;
        const struct sandbox_row row = {
            .id = sql_text(&rows, 0),
            .tenant = sql_int(&rows, 1),
            .started_ms = sql_int(&rows, 2),
            .settings = sql_text(&rows, 3),
            .secrets = buf_str(&secrets),
            .state = sql_text(&rows, 5),
            .deadline_ms = sql_int(&rows, 6),
            .paused_ms = sql_int(&rows, 7),
            .retention_s = sql_int(&rows, 8),
        };
        if (visit(&row, err) < 0)
            return -1;
    }
    return result;
}
