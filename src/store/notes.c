#include "store/notes.h"

#include "store/seal.h"
#include "store/sql.h"

#define PAGE 1000 /* notes, between which others get to use the store */

int store_set_note(struct note_name which, const char *value, struct error *err)
{
    if (!value)
        return sql_run(err, "DELETE FROM notes WHERE sandbox = ? AND kind = ? AND name = ?", "tit",
                       which.sandbox, (int64_t)which.kind, which.name);

    auto_buf struct buf sealed = BUF(SEALED_MAX);
    if (seal(value, which.sandbox, &sealed, err) < 0)
        return -1;
    int set = sql_run(err,
                      "INSERT OR REPLACE INTO notes (sandbox, kind, name, value) "
                      "SELECT id, ?, ?, ? FROM sandboxes WHERE id = ?",
                      "itxt", (int64_t)which.kind, which.name, &sealed, which.sandbox);
    return set ? set : error_set(err, ERROR_NOT_RUNNING, "the sandbox is no longer running");
}

int store_get_note(struct note_name which, struct buf *value, struct error *err)
{
    auto_rows struct rows rows =
        sql_query("SELECT value FROM notes WHERE sandbox = ? AND kind = ? AND name = ?", "tit",
                  which.sandbox, (int64_t)which.kind, which.name);
    int found = sql_step(&rows, err);
    return found > 0 && value && unseal_column(&rows, 0, which.sandbox, value, err) < 0 ? -1
                                                                                        : found;
}

/* '0' is the character after '/'. Moves `after` on, or empties it at the last page. */
static int visit_page(struct note_name under, struct buf *after, note_visitor *visit, void *context,
                      struct error *err)
{
    auto_buf struct buf from = *after;
    *after = BUF(from.limit);
    auto_rows struct rows rows = sql_query(
        "SELECT name, value FROM notes WHERE sandbox = ?1 AND kind = ?2 "
        "AND name >= max(?3, ?4) AND name != ?4 AND name < ?3 || '0' "
        "AND (name = ?3 OR name > ?3 || '/') ORDER BY name LIMIT ?5",
        "titti", under.sandbox, (int64_t)under.kind, under.name, buf_str(&from), (int64_t)PAGE);
    int result, count = 0;
    while ((result = sql_step(&rows, err)) > 0) {
        auto_buf struct buf value = BUF(SEALED_MAX);
        if (unseal_column(&rows, 1, under.sandbox, &value, err) < 0 ||
            visit(sql_text(&rows, 0), buf_str(&value), context, err) < 0)
            return -1;
        if (++count == PAGE)
            buf_add_str(after, sql_text(&rows, 0));
    }
    return result < 0 ? -1 : buf_check(after, "a note's name", err);
}

int store_each_note(struct note_name under, note_visitor *visit, void *context, struct error *err)
{
    auto_buf struct buf after = BUF(MIB);
    do {
        if (visit_page(under, &after, visit, context, err) < 0)
            return -1;
    } while (after.len > 0);
    return 0;
}

int store_count_notes(const char *sandbox, enum note_kind kind, struct error *err)
{
    auto_rows struct rows rows = sql_query(
        "SELECT count(*) FROM notes WHERE sandbox = ? AND kind = ?", "ti", sandbox, (int64_t)kind);
    return sql_step(&rows, err) < 0 ? -1 : (int)sql_int(&rows, 0);
}

int store_clear_notes(const char *sandbox, enum note_kind kind, struct error *err)
{
    return sql_run(err, "DELETE FROM notes WHERE sandbox = ? AND kind = ?", "ti", sandbox,
                   (int64_t)kind);
}

int store_bind_key(int64_t tenant, const char *key, const char *sandbox, struct error *err)
{
    return sql_run(err, "INSERT OR REPLACE INTO bindings (tenant, key, sandbox) VALUES (?, ?, ?)",
                   "itt", tenant, key, sandbox);
}

int store_unbind_key(int64_t tenant, const char *key, struct error *err)
{
    return sql_run(err, "DELETE FROM bindings WHERE tenant = ? AND key = ?", "it", tenant, key);
}
