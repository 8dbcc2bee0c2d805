#include "store/artifacts.h"

#include "base/clock.h"
#include "base/text.h"
#include "store/sql.h"

#define SELECT(index)                                                                              \
    "SELECT version, tenant, key, path, mode, digest, size, created_ms, ended_ms "                 \
    "FROM artifacts " index " WHERE "
#define IN_KEY_BY(index) SELECT("INDEXED BY artifacts_" index) "tenant = ?1 AND key = ?2"
#define AND_THE_REST(order)                                                                        \
    " AND (?4 IS NULL OR " UNDER(                                                                  \
        "?4") ") AND (?5 IS NULL OR digest = ?5) AND version > ?7 "                                \
              "AND (?8 OR ended_ms = 0) AND (?9 OR digest IS NOT NULL) ORDER BY " order            \
              " LIMIT ?10"

/* '0' is the character after '/'. The first two terms are the range that an index can serve. */
#define UNDER(top)                                                                                 \
    "(path >= " top " AND path < " top " || '0' AND (path = " top " OR path > " top " || '/'))"

/* A condition that may be absent can use no index. */
static const char *choose_sql(const struct artifact_query *query)
{
    if (query->version)
        return SELECT("") "version = ?6 AND ?1 IN (0, tenant) "
                          "AND key = coalesce(?2, key)" AND_THE_REST("version");
    if (query->after_path)
        return IN_KEY_BY("present") " AND path > ?3 AND path < coalesce(?4, '') || '0' "
                                    "AND ended_ms = 0" AND_THE_REST("path");
    if (query->path && !query->ended_too)
        return IN_KEY_BY("present") " AND path = ?3 AND ended_ms = 0" AND_THE_REST("version");
    if (query->path)
        return IN_KEY_BY("by_path") " AND path = ?3" AND_THE_REST("version");
    if (query->digest)
        return IN_KEY_BY("by_digest") " AND digest = ?5" AND_THE_REST("version");
    if (query->under && *query->under)
        return IN_KEY_BY("by_path") " AND " UNDER("?4") AND_THE_REST("version");
    return IN_KEY_BY("by_key") AND_THE_REST("version");
}

int store_each_artifact(const struct artifact_query *query, artifact_visitor *visit, void *context,
                        struct error *err)
{
    auto_rows struct rows rows =
        sql_query(choose_sql(query), "ittttiibbi", query->tenant, query->key,
                  query->after_path ? query->after_path : query->path, query->under, query->digest,
                  query->version, query->after, query->ended_too, query->directories_too,
                  query->limit ? query->limit : -1);
    int result;
    while ((result = sql_step(&rows, err)) > 0) {
        struct artifact_row row = {
            sql_int(&rows, 0), sql_int(&rows, 1),           sql_text(&rows, 2), sql_text(&rows, 3),
            sql_int(&rows, 4), {.size = sql_int(&rows, 6)}, sql_int(&rows, 7),  sql_int(&rows, 8)};
        text_format(row.blob.digest, sizeof row.blob.digest, "%s", sql_text(&rows, 5));
        if (visit(&row, context, err) < 0)
            return -1;
    }
    return result;
}

int store_each_artifact_key(int64_t tenant,
                            int (*visit)(const struct artifact_key *key, void *context,
                                         struct error *err),
                            void *context, struct error *err)
{
    auto_rows struct rows rows = sql_query(
        "SELECT key, sum(ended_ms = 0), sum(size * (ended_ms = 0)), "
        "max(max(created_ms, ended_ms)) AS changed FROM artifacts INDEXED BY artifacts_by_key "
        "WHERE tenant = ? AND digest IS NOT NULL GROUP BY key ORDER BY changed DESC, key",
        "i", tenant);
    int result;
    while ((result = sql_step(&rows, err)) > 0) {
        const struct artifact_key key = {sql_text(&rows, 0), sql_int(&rows, 1), sql_int(&rows, 2),
                                         sql_int(&rows, 3)};
        if (visit(&key, context, err) < 0)
            return -1;
    }
    return result;
}

int store_durably(int (*body)(void *context, struct error *err), void *context, struct error *err)
{
    return sql_durably(body, context, err);
}

int64_t store_artifact_cost(const char *key, const char *path)
{
    return (int64_t)(KIB + 4 * (strlen(key) + strlen(path)));
}

static int is_present(const struct artifact_row *row, const char *digest, struct error *err)
{
    auto_rows struct rows rows = sql_query(
        "SELECT 1 FROM artifacts INDEXED BY artifacts_present WHERE tenant = ? AND key = ? "
        "AND path = ? AND ended_ms = 0 AND digest IS ? AND mode = ?",
        "ittti", row->tenant, row->key, row->path, digest, row->mode);
    return sql_step(&rows, err);
}

int store_put_artifact(const struct artifact_row *row, struct error *err)
{
    const char *digest = row->blob.digest[0] ? row->blob.digest : NULL;
    int64_t cost = store_artifact_cost(row->key, row->path);
    int present = is_present(row, digest, err);
    if (present != 0)
        return present;
    if (blobs_check_room(row->tenant, cost, err) < 0 ||
        sql_run(err,
                "UPDATE artifacts INDEXED BY artifacts_present SET ended_ms = ? "
                "WHERE tenant = ? AND key = ? AND path = ? AND ended_ms = 0",
                "iitt", clock_now_ms(), row->tenant, row->key, row->path) < 0)
        return -1;
    if (digest && sql_run(err,
                          "UPDATE artifacts INDEXED BY artifacts_present SET ended_ms = ?1 WHERE "
                          "tenant = ?2 AND key = ?3 "
                          "AND ended_ms = 0 AND path > ?4 || '/' AND path < ?4 || '0'",
                          "iitt", clock_now_ms(), row->tenant, row->key, row->path) < 0)
        return -1;
    return sql_run(
        err,
        "INSERT INTO artifacts (tenant, key, path, mode, digest, size, created_ms, cost) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        "ittitiii", row->tenant, row->key, row->path, row->mode, digest, row->blob.size,
        clock_now_ms(), cost);
}

int store_end_artifact(int64_t tenant, const char *key, const char *path, const char *digest,
                       struct error *err)
{
    return sql_run(err,
                   "UPDATE artifacts SET ended_ms = ? WHERE tenant = ? AND key = ? AND path = ? "
                   "AND ended_ms = 0 AND coalesce(digest, '') = ?",
                   "iittt", clock_now_ms(), tenant, key, path, digest);
}

struct deletion {
    struct artifact_query which;
    int count;
};

static int delete_rows(void *argument, struct error *err)
{
    struct deletion *deletion = argument;
    const struct artifact_query *which = &deletion->which;
    if (which->ended_too &&
        sql_run(err,
                "UPDATE blobs SET used_ms = 1 WHERE tenant = ?1 AND digest IN "
                "(SELECT digest FROM artifacts WHERE tenant = ?1 AND key = ?2 AND " UNDER("?3") ")",
                "itt", which->tenant, which->key, which->under) < 0)
        return -1;
    return deletion->count = sql_run(
               err,
               which->ended_too
                   ? "DELETE FROM artifacts WHERE ?4 AND tenant = ?1 AND key = ?2 AND " UNDER("?3")
                   : "UPDATE artifacts SET ended_ms = ?4 WHERE tenant = ?1 AND key = ?2 AND "
                     "ended_ms = 0 AND " UNDER("?3"),
               "itti", which->tenant, which->key, which->under, clock_now_ms());
}

int store_delete_artifacts(int64_t tenant, const char *key, const char *path, bool purge,
                           struct error *err)
{
    struct deletion deletion = {.which = {tenant, key, .under = path, .ended_too = purge}};
    return sql_durably(delete_rows, &deletion, err) < 0 ? -1 : deletion.count;
}

int store_prune_artifacts(int64_t ended_before_ms, struct error *err)
{
    return sql_run(err, "DELETE FROM artifacts WHERE ended_ms > 0 AND ended_ms < ?", "i",
                   ended_before_ms);
}
