/* How the rest of this folder runs statements on the one connection. */
#pragma once

#include <sqlite3.h>

#include "store/store.h"

int sql_connect(const char *path, struct error *err);

/* For the schema: any number of statements, with no arguments. */
int sql_script(const char *script, struct error *err);

/* A statement being run. It holds the connection's lock until it goes out of scope. */
struct rows {
    sqlite3_stmt *statement;
    int status;
};

#define auto_rows AUTO(sql_finish)

/* `sql` must be a constant, by whose address its compiled form is kept. `types` has a letter for
 * each argument: i for int64_t, b for bool, t for text or NULL, and x for a struct buf *. */
struct rows sql_query(const char *sql, const char *types, ...);
void sql_finish(struct rows *rows);

/* Returns 1 at a row, or 0 after the last. A broken constraint gives ERROR_EXISTS. */
int sql_step(struct rows *rows, struct error *err);

/* Runs a statement that has no result. Yields the number of rows that it changed. */
#define sql_run(err, ...) sql_complete(sql_query(__VA_ARGS__), err)
int sql_complete(struct rows rows, struct error *err);

int64_t sql_int(const struct rows *rows, int column);
const char *sql_text(const struct rows *rows, int column); /* never NULL */

typedef int transaction_body(void *argument, struct error *err);

/* These run `body` as one transaction. After the second, it is on disk. */
int sql_together(transaction_body *body, void *argument, struct error *err);
int sql_durably(transaction_body *body, void *argument, struct error *err);
