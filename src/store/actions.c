#include "store/actions.h"

#include "store/sql.h"

int store_begin_action(struct action *action, struct error *err)
{
    auto_rows struct rows rows = sql_query(
        "INSERT INTO actions "
        "  (tenant, number, id, parent, tool, at_ms, outcome, duration_ms) "
        "VALUES (?1, (SELECT coalesce(max(number), 0) + 1 FROM actions WHERE tenant = ?1), "
        "  ?2, ?3, ?4, ?5, 'running', -1) RETURNING number",
        "ittti", action->tenant, action->id, action->parent, action->tool, action->at_ms);
    if (sql_step(&rows, err) < 0)
        return -1;
    action->number = sql_int(&rows, 0);
    return sql_step(&rows, err);
}

int store_end_action(const struct action *action, struct error *err)
{
    return sql_run(err,
                   "UPDATE actions SET outcome = ?, duration_ms = ? "
                   "WHERE tenant = ? AND number = ? AND id = ?",
                   "tiiit", action->outcome, action->duration_ms, action->tenant, action->number,
                   action->id);
}

int store_abandon_actions(struct error *err)
{
    return sql_run(err, "UPDATE actions SET outcome = 'unknown' WHERE outcome = 'running'", "");
}

int store_each_action(int64_t tenant, int64_t before, int64_t limit,
                      int (*visit)(const struct action *action, void *context, struct error *err),
                      void *context, struct error *err)
{
    auto_rows struct rows rows =
        sql_query("SELECT number, id, parent, tool, at_ms, outcome, duration_ms FROM actions "
                  "WHERE tenant = ? AND number < ? ORDER BY number DESC LIMIT ?",
                  "iii", tenant, before ? before : INT64_MAX, limit);
    int found;
    while ((found = sql_step(&rows, err)) > 0) {
        const char *parent = sql_text(&rows, 2);
        const struct action action = {tenant,
                                      sql_int(&rows, 0),
                                      sql_text(&rows, 1),
                                      *parent ? parent : NULL,
                                      sql_text(&rows, 3),
                                      sql_int(&rows, 4),
                                      sql_text(&rows, 5),
                                      sql_int(&rows, 6)};
        if (visit(&action, context, err) < 0)
            return -1;
    }
    return found;
}
