#include "store/attempts.h"

#include <pthread.h>

#include "base/clock.h"
#include "base/random.h"
#include "base/text.h"
#include "store/seal.h"

#define KEPT_MS ((int64_t)24 * 3600 * 1000)

static char server_run[17];

static void name_server_run(void)
{
    random_text(server_run, sizeof server_run - 1, TEXT_LOWER);
}

int store_begin_attempt(int64_t tenant, const char *key, const char *request_hash,
                        struct buf *reply, struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, name_server_run);

    /* This holds the connection, so nobody comes between the looking and the noting. */
    auto_rows struct rows rows =
        sql_query("SELECT request_hash, reply IS NOT NULL, reply, server_run FROM attempts "
                  "WHERE tenant = ? AND key = ?",
                  "it", tenant, key);
    int64_t now = clock_now_ms();
    int found = sql_run(err, "DELETE FROM attempts WHERE started_ms < ?", "i", now - KEPT_MS) < 0
                    ? -1
                    : sql_step(&rows, err);
    if (found == 0)
        found = MIN(0, sql_run(err,
                               "INSERT INTO attempts (tenant, key, request_hash, started_ms, "
                               "server_run) VALUES (?, ?, ?, ?, ?)",
                               "ittit", tenant, key, request_hash, now, server_run));
    if (found <= 0)
        return found < 0 ? -1 : ATTEMPT_FIRST;

    if (!text_equal(sql_text(&rows, 0), request_hash))
        return ATTEMPT_MISMATCH;
    if (sql_int(&rows, 1))
        return unseal_column(&rows, 2, key, reply, err) < 0 ? -1 : ATTEMPT_REPEAT;
    return text_equal(sql_text(&rows, 3), server_run) ? ATTEMPT_IN_PROGRESS : ATTEMPT_INTERRUPTED;
}

int store_finish_attempt(int64_t tenant, const char *key, const char *reply, struct error *err)
{
    auto_buf struct buf sealed = BUF(MIB); /* a reply holds tokens */
    if (seal(reply, key, &sealed, err) < 0)
        return -1;
    return sql_run(err, "UPDATE attempts SET reply = ? WHERE tenant = ? AND key = ?", "xit",
                   &sealed, tenant, key);
}

int store_withdraw_attempt(int64_t tenant, const char *key, struct error *err)
{
    return sql_run(err, "DELETE FROM attempts WHERE tenant = ? AND key = ?", "it", tenant, key);
}
