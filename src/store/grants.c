#include "store/grants.h"

#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "store/sql.h"

#define GRANTS_PER_SANDBOX 100

/* In each of these, ?1 is the time. */
#define IN_FORCE                                                                                   \
    "grants g JOIN keys o ON o.id = g.grantor AND min(g.expires_ms, o.expires_ms) > ?1 "
#define FOR_KEY_K "(g.grantee = k.id OR (g.kind = k.kind AND o.tenant = k.tenant)) "
#define IS_GRANTED(sandbox, key)                                                                   \
    "EXISTS (SELECT 1 FROM " IN_FORCE "JOIN keys k ON k.id = " key " AND k.expires_ms > ?1 "       \
    "WHERE g.sandbox = " sandbox " AND " FOR_KEY_K ")"

/* So that a later grant does not bring an old token back to life. */
static int forget_lapsed(const char *sandbox, struct error *err)
{
    int64_t now = clock_now_ms();
    if (sql_run(err,
                "DELETE FROM grants WHERE sandbox = ?2 AND id NOT IN "
                "(SELECT g.id FROM " IN_FORCE "WHERE g.sandbox = ?2)",
                "it", now, sandbox) < 0)
        return -1;
    return sql_run(err,
                   "DELETE FROM passes WHERE sandbox = ?2 AND NOT " IS_GRANTED("?2", "passes.key"),
                   "it", now, sandbox);
}

static int add_grant(void *argument, struct error *err)
{
    const struct grant_row *row = argument;
    if (forget_lapsed(row->sandbox, err) < 0)
        return -1;
    int added =
        sql_run(err,
                "INSERT INTO grants (id, sandbox, grantor, grantee, kind, created_ms, expires_ms) "
                "SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7 "
                "WHERE (SELECT count(*) FROM grants WHERE sandbox = ?2) < ?8",
                "tttttiii", row->id, row->sandbox, row->grantor, row->grantee, row->kind,
                row->created_ms, row->expires_ms, (int64_t)GRANTS_PER_SANDBOX);
    if (added < 0 && err->kind == ERROR_EXISTS)
        return error_set(err, ERROR_NOT_FOUND, "the sandbox or the key has just gone");
    return added ? added
                 : error_set(err, ERROR_LIMIT, "the sandbox has %d grants already: revoke one",
                             GRANTS_PER_SANDBOX);
}

int store_add_grant(const struct grant_row *row, struct error *err)
{
    return sql_durably(add_grant, (void *)row, err);
}

static int delete_grant(void *argument, struct error *err)
{
    const struct grant_row *row = argument;
    int deleted = sql_run(err, "DELETE FROM grants WHERE sandbox = ? AND id = ?", "tt",
                          row->sandbox, row->id);
    if (deleted == 0)
        return error_set(err, ERROR_NOT_FOUND, "the sandbox has no grant \"%.100s\"", row->id);
    return deleted < 0 ? -1 : forget_lapsed(row->sandbox, err);
}

int store_delete_grant(const char *sandbox, const char *id, struct error *err)
{
    return sql_durably(delete_grant, &(struct grant_row){id, .sandbox = sandbox}, err);
}

static const char *unless_empty(const char *text)
{
    return *text ? text : NULL;
}

int store_each_grant(const char *sandbox,
                     int (*visit)(const struct grant_row *row, void *context, struct error *err),
                     void *context, struct error *err)
{
    auto_rows struct rows rows =
        sql_query("SELECT g.id, grantor, grantee, g.kind, g.created_ms, g.expires_ms FROM " IN_FORCE
                  "WHERE sandbox = ?2 ORDER BY g.rowid",
                  "it", clock_now_ms(), sandbox);
    int result;
    while ((result = sql_step(&rows, err)) > 0) {
        const struct grant_row row = {.id = sql_text(&rows, 0),
                                      .sandbox = sandbox,
                                      .grantor = sql_text(&rows, 1),
                                      .grantee = unless_empty(sql_text(&rows, 2)),
                                      .kind = unless_empty(sql_text(&rows, 3)),
                                      .created_ms = sql_int(&rows, 4),
                                      .expires_ms = sql_int(&rows, 5)};
        if (visit(&row, context, err) < 0)
            return -1;
    }
    return result;
}

int store_draw_pass(const char *sandbox, const char *key, char *id, struct error *err)
{
    int64_t now = clock_now_ms();
    random_text(id, PASS_ID_LEN, TEXT_LOWER TEXT_DIGITS);
    auto_rows struct rows rows = sql_query(
        "SELECT id FROM passes WHERE sandbox = ?2 AND key = ?3 AND " IS_GRANTED("?2", "?3"), "itt",
        now, sandbox, key);
    int found = sql_step(&rows, err);
    if (found > 0)
        text_format(id, PASS_ID_LEN + 1, "%s", sql_text(&rows, 0));
    return found ? found
                 : sql_run(err,
                           "INSERT INTO passes (id, sandbox, key) SELECT ?4, ?2, ?3 "
                           "WHERE " IS_GRANTED("?2", "?3"),
                           "ittt", now, sandbox, key, id);
}

int store_check_pass(const char *id, struct error *err)
{
    auto_rows struct rows rows =
        sql_query("SELECT 1 FROM passes p JOIN keys holder ON holder.id = p.key "
                  "JOIN tenants t ON t.id = holder.tenant "
                  "WHERE p.id = ?2 AND NOT t.blocked AND " IS_GRANTED("p.sandbox", "p.key"),
                  "it", clock_now_ms(), id);
    return sql_step(&rows, err);
}

json_t *store_list_passes(const char *sandbox, struct error *err)
{
    json_auto_t *passes = json_object();
    auto_rows struct rows rows =
        sandbox ? sql_query("SELECT id, sandbox FROM passes WHERE sandbox = ?", "t", sandbox)
                : sql_query("SELECT id, sandbox FROM passes", "");
    int result;
    while ((result = sql_step(&rows, err)) > 0)
        json_object_set_new(passes, sql_text(&rows, 0), json_string(sql_text(&rows, 1)));
    if (result == 0 && !passes)
        (void)error_no_memory(err);
    return result < 0 ? NULL : TAKE(passes);
}
