#include "store/history.h"

#include "base/clock.h"
#include "store/seal.h"

#define EVENTS_KEPT ((int64_t)1000)
#define ENDINGS_KEPT ((int64_t)1000)
#define KEPT_MS ((int64_t)7 * 24 * 3600 * 1000)

/* One for a sandbox that has left no trace is dropped, since nothing would ever remove it. */
static int add_event(const struct event *event, struct error *err)
{
    auto_buf struct buf sealed = BUF(SEALED_MAX);
    if (seal(event->message, event->sandbox, &sealed, err) < 0 ||
        sql_run(err,
                "INSERT INTO events (sandbox, number, at_ms, is_warning, message) "
                "SELECT ?1, 1 + coalesce((SELECT max(number) FROM events WHERE sandbox = ?1), 0), "
                "?2, ?3, ?4 "
                "WHERE EXISTS (SELECT 1 FROM sandboxes WHERE id = ?1) OR EXISTS (SELECT 1 FROM "
                "endings WHERE id = ?1)",
                "tibx", event->sandbox, event->at_ms, event->is_warning, &sealed) < 0)
        return -1;
    return sql_run(err,
                   "DELETE FROM events WHERE sandbox = ?1 AND number <= (SELECT max(number) FROM "
                   "events WHERE sandbox = ?1) - ?2",
                   "ti", event->sandbox, EVENTS_KEPT);
}

struct batch {
    const struct event *events;
    size_t count;
};

static int add_batch(void *argument, struct error *err)
{
    const struct batch *batch = argument;
    for (size_t i = 0; i < batch->count; i++)
        if (add_event(&batch->events[i], err) < 0)
            return -1;
    return 0;
}

int store_add_events(const struct event *events, size_t count, struct error *err)
{
    return sql_together(add_batch, &(struct batch){events, count}, err);
}

int store_each_event(const char *sandbox, event_visitor *visit, void *context, struct error *err)
{
    auto_rows struct rows rows =
        sql_query("SELECT at_ms, is_warning, message FROM events WHERE sandbox = ? ORDER BY number",
                  "t", sandbox);
    int result;
    while ((result = sql_step(&rows, err)) > 0) {
        auto_buf struct buf message = BUF(SEALED_MAX);
        if (unseal_column(&rows, 2, sandbox, &message, err) < 0 ||
            visit(&(struct event){sandbox, sql_int(&rows, 0), sql_int(&rows, 1), buf_str(&message)},
                  context, err) < 0)
            return -1;
    }
    return result;
}

#define ENDINGS_WHERE(condition)                                                                   \
    "SELECT id, started_ms, ended_ms, reason, settings, tenant FROM endings WHERE " condition      \
    " AND (?2 IS NULL OR id = ?2) ORDER BY ended_ms DESC, rowid DESC LIMIT ?3"

int store_each_ending(int64_t tenant, const char *id, ending_visitor *visit, void *context,
                      struct error *err)
{
    auto_rows struct rows rows =
        sql_query(tenant < 0 ? ENDINGS_WHERE("?1 < 0") : ENDINGS_WHERE("tenant = ?1"), "iti",
                  tenant, id, ENDINGS_KEPT);
    int result;
    while ((result = sql_step(&rows, err)) > 0) {
        const struct ending ending = {sql_text(&rows, 0), sql_int(&rows, 1),  sql_int(&rows, 2),
                                      sql_text(&rows, 3), sql_text(&rows, 4), sql_int(&rows, 5)};
        if (visit(&ending, context, err) < 0)
            return -1;
    }
    return result;
}

int store_prune_history(struct error *err)
{
    return sql_run(err,
                   "DELETE FROM endings WHERE rowid IN (SELECT number FROM "
                   "  (SELECT rowid AS number, ended_ms, row_number() OVER (PARTITION BY tenant "
                   "ORDER BY ended_ms DESC) AS place "
                   "   FROM endings) WHERE place > ? OR ended_ms < ?)",
                   "ii", ENDINGS_KEPT, clock_now_ms() - KEPT_MS);
}
