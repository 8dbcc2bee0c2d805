#include "store/values.h"

#include "base/clock.h"
#include "base/text.h"
#include "store/seal.h"
#include "store/sql.h"

#define TENANT_MAX ((int64_t)(64 * MIB))
#define ROW_COST "1024"

struct addition {
    int64_t tenant;
    const char *id;
    struct buf sealed;
    int64_t expires_ms;
};

int store_prune_values(struct error *err)
{
    return sql_run(err, "DELETE FROM left_values WHERE expires_ms <= ?", "i", clock_now_ms());
}

static int add(void *argument, struct error *err)
{
    const struct addition *addition = argument;
    int added =
        store_prune_values(err) < 0
            ? -1
            : sql_run(
                  err,
                  "INSERT INTO left_values (tenant, id, expires_ms, value) SELECT ?1, ?2, ?3, ?4 "
                  "WHERE (SELECT total(length(value) + " ROW_COST
                  ") FROM left_values WHERE tenant = ?1) < ?5",
                  "itixi", addition->tenant, addition->id, addition->expires_ms, &addition->sealed,
                  TENANT_MAX);
    return added ? added
                 : error_set(err, ERROR_LIMIT,
                             "this tenant has 64 MiB of blobs: wait for some to expire");
}

int store_add_value(int64_t tenant, const char *id, struct span bytes, int64_t expires_ms,
                    struct error *err)
{
    struct addition addition = {tenant, id, BUF(SEALED_MAX), expires_ms};
    auto_buf struct buf text = BUF(SEALED_MAX);
    text_add_base64(&text, bytes.bytes, bytes.len);
    int result = buf_check(&text, "the value", err) < 0 ||
                         seal(buf_str(&text), id, &addition.sealed, err) < 0
                     ? -1
                     : sql_durably(add, &addition, err);
    buf_free(&addition.sealed);
    return result;
}

int store_reveal_value(int64_t tenant, const char *id, struct buf *bytes, struct error *err)
{
    auto_rows struct rows rows =
        sql_query("SELECT value FROM left_values WHERE tenant = ? AND id = ? AND expires_ms > ?",
                  "iti", tenant, id, clock_now_ms());
    auto_buf struct buf text = BUF(SEALED_MAX);
    int found = sql_step(&rows, err);
    if (found == 0)
        return error_set(err, ERROR_NOT_FOUND, "the blob %.40s was not found: it may have expired",
                         id);
    if (found < 0 || unseal_column(&rows, 0, id, &text, err) < 0)
        return -1;
    return text_decode_base64(bytes, buf_str(&text), text.len) ? 0 : error_no_memory(err);
}
