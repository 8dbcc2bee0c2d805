#include "store/sql.h"

#include <stdarg.h>

#include "base/lock.h"
#include "base/text.h"

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static sqlite3 *database;
static struct {
    const char *sql;
    sqlite3_stmt *statement;
} compiled[1024];

static int fail(int status, struct error *err)
{
    int cause = status == SQLITE_IOERR ? sqlite3_system_errno(database) : 0;
    if (status == SQLITE_FULL || cause == ENOSPC || cause == EDQUOT)
        return error_set(err, ERROR_NO_SPACE,
                         "the server's disk is full: have the operator free some of it");
    enum error_kind kind = status == SQLITE_CONSTRAINT ? ERROR_EXISTS : ERROR_INTERNAL;
    return error_set(err, kind, "the server's database: %s", sqlite3_errmsg(database));
}

/* The gateway's user may be unable to pass through the directories above its own. */
static int keep_path_relative(sqlite3_vfs *vfs, const char *path, int size, char *out)
{
    return text_format(out, (size_t)size, "./%s", path) ? SQLITE_OK : SQLITE_CANTOPEN;
}

int sql_connect(const char *path, struct error *err)
{
    for (size_t i = 0; i < COUNT(compiled); i++)
        sqlite3_finalize(TAKE(compiled[i].statement));
    sqlite3_close(TAKE(database));

    static sqlite3_vfs relative;
    sqlite3_vfs_unregister(&relative);
    relative = *sqlite3_vfs_find(NULL);
    relative.zName = "relative";
    relative.xFullPathname = keep_path_relative;
    sqlite3_vfs_register(&relative, false);

    int status = sqlite3_open_v2(path, &database,
                                 SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX,
                                 relative.zName);
    if (status != SQLITE_OK)
        return fail(status, err);
    sqlite3_busy_timeout(database, 5000); /* an operator may be reading it */
    return 0;
}

int sql_script(const char *script, struct error *err)
{
    HOLD(&lock);
    int status = sqlite3_exec(database, script, NULL, NULL, NULL);
    return status == SQLITE_OK ? 0 : fail(status, err);
}

static struct rows compile(const char *sql)
{
    size_t i = 0;
    while (compiled[i].sql && compiled[i].sql != sql)
        if (++i == COUNT(compiled))
            abort(); /* `sql` is not a constant */
    int status = compiled[i].statement
                     ? SQLITE_OK
                     : sqlite3_prepare_v3(database, sql, -1, SQLITE_PREPARE_PERSISTENT,
                                          &compiled[i].statement, NULL);
    compiled[i].sql = sql;
    return (struct rows){compiled[i].statement, status};
}

struct rows sql_query(const char *sql, const char *types, ...)
{
    pthread_mutex_lock(&lock);
    struct rows rows = compile(sql);

    va_list args;
    va_start(args, types);
    for (int at = 1; rows.status == SQLITE_OK && *types; at++, types++) {
        if (*types == 'x') {
            const struct buf *blob = va_arg(args, const struct buf *);
            rows.status =
                sqlite3_bind_blob64(rows.statement, at, buf_str(blob), blob->len, SQLITE_STATIC);
        } else if (*types == 't') {
            rows.status = sqlite3_bind_text(rows.statement, at, va_arg(args, const char *), -1,
                                            SQLITE_STATIC);
        } else if (*types == 'b') {
            rows.status = sqlite3_bind_int(rows.statement, at, va_arg(args, int));
        } else {
            rows.status = sqlite3_bind_int64(rows.statement, at, va_arg(args, int64_t));
        }
    }
    va_end(args);
    return rows;
}

void sql_finish(struct rows *rows)
{
    if (rows->statement) {
        sqlite3_reset(rows->statement);
        sqlite3_clear_bindings(rows->statement);
    }
    pthread_mutex_unlock(&lock);
}

int sql_step(struct rows *rows, struct error *err)
{
    int status = rows->status == SQLITE_OK ? sqlite3_step(rows->statement) : rows->status;
    return status == SQLITE_ROW ? 1 : status == SQLITE_DONE ? 0 : fail(status, err);
}

int sql_complete(struct rows rows, struct error *err)
{
    int result = sql_step(&rows, err) < 0 ? -1 : sqlite3_changes(database);
    sql_finish(&rows);
    return result;
}

int64_t sql_int(const struct rows *rows, int column)
{
    return sqlite3_column_int64(rows->statement, column);
}

const char *sql_text(const struct rows *rows, int column)
{
    const unsigned char *text = sqlite3_column_text(rows->statement, column);
    return text ? (const char *)text : "";
}

int sql_together(transaction_body *body, void *argument, struct error *err)
{
    HOLD(&lock);
    if (sql_run(err, "BEGIN IMMEDIATE", "") >= 0 && body(argument, err) >= 0 &&
        sql_run(err, "COMMIT", "") >= 0)
        return 0;
    struct error ignored;
    (void)sql_run(&ignored, "ROLLBACK", "");
    return -1;
}

int sql_durably(transaction_body *body, void *argument, struct error *err)
{
    HOLD(&lock);
    int result =
        sql_script("PRAGMA synchronous = FULL", err) < 0 ? -1 : sql_together(body, argument, err);
    struct error ignored;
    (void)sql_script("PRAGMA synchronous = NORMAL", &ignored);
    return result;
}
