#include "store/images.h"

#include "base/clock.h"
#include "store/builds.h"
#include "store/seal.h"
#include "store/sql.h"

#define UNNEEDED                                                                                   \
    "id NOT IN (SELECT image FROM builds b WHERE image IS NOT NULL AND "                           \
    "  (status = 'building' OR EXISTS (SELECT 1 FROM tags WHERE build = b.id)) "                   \
    "  UNION SELECT coalesce(settings ->> 'image', '') FROM snapshots) "

struct addition {
    const struct image_row *row;
    const struct image_claim *claim;
    const char *config;
};

static int add(void *argument, struct error *err)
{
    const struct addition *addition = argument;
    const struct image_row *row = addition->row;
    auto_buf struct buf sealed = BUF(SEALED_MAX);
    if (seal(addition->config, row->id, &sealed, err) < 0 ||
        sql_run(err, "UPDATE images SET cache_key = NULL WHERE tenant = ? AND cache_key = ?", "it",
                row->tenant, addition->claim->cache_key) < 0 ||
        sql_run(err,
                "INSERT INTO images (id, tenant, size_mb, cache_key, config, used_ms) "
                "VALUES (?, ?, ?, ?, ?, ?)",
                "tiitxi", row->id, row->tenant, row->size_mb, addition->claim->cache_key, &sealed,
                clock_now_ms()) < 0)
        return -1;
    return store_note_build_image(addition->claim->build, row->id, err);
}

int store_add_image(const struct image_row *row, const struct image_claim *claim,
                    const char *config, struct error *err)
{
    return sql_durably(add, &(struct addition){row, claim, config}, err);
}

int store_find_image(int64_t tenant, const char *id, const struct image_claim *claim,
                     struct buf *found_id, struct buf *config, struct error *err)
{
    auto_rows struct rows rows =
        sql_query("UPDATE images SET used_ms = ?4 "
                  "WHERE tenant = ?1 AND (id = ?2 OR cache_key = ?3) "
                  "RETURNING id, config",
                  "itti", tenant, id, claim ? claim->cache_key : NULL, clock_now_ms());
    int found = sql_step(&rows, err);
    if (found <= 0)
        return found;
    buf_add_str(found_id, sql_text(&rows, 0));

    /* `rows` still holds the connection, so nothing comes in between. */
    if (claim && store_note_build_image(claim->build, buf_str(found_id), err) < 0)
        return -1;
    return unseal_column(&rows, 1, sql_text(&rows, 0), config, err) < 0 ? -1 : 1;
}

int store_check_image(int64_t tenant, const char *id, struct error *err)
{
    auto_rows struct rows rows =
        sql_query("SELECT 1 FROM images WHERE tenant = ? AND id = ?", "it", tenant, id);
    int found = sql_step(&rows, err);
    return found ? MIN(found, 0)
                 : error_set(err, ERROR_UNAVAILABLE, "the template was being replaced: try again");
}

static int visit_rows(struct rows *rows, image_visitor *visit, void *context, struct error *err)
{
    int result;
    while ((result = sql_step(rows, err)) > 0)
        if (visit(&(struct image_row){sql_text(rows, 0), sql_int(rows, 1), sql_int(rows, 2)},
                  context, err) < 0)
            return -1;
    return result;
}

int store_each_image(image_visitor *visit, void *context, struct error *err)
{
    auto_rows struct rows rows = sql_query("SELECT id, tenant, size_mb FROM images", "");
    return visit_rows(&rows, visit, context, err);
}

int store_each_spare_image(int64_t tenant, int64_t used_before_ms, int64_t kept,
                           image_visitor *visit, void *context, struct error *err)
{
    auto_rows struct rows rows =
        sql_query("SELECT id, tenant, size_mb FROM (SELECT *, "
                  "  row_number() OVER (PARTITION BY tenant ORDER BY used_ms DESC) AS place "
                  "  FROM images WHERE ?1 IN (0, tenant) AND " UNNEEDED ") "
                  "WHERE cache_key IS NULL OR used_ms < ?2 OR place > ?3",
                  "iii", tenant, used_before_ms, kept);
    return visit_rows(&rows, visit, context, err);
}

struct deletion {
    const char *id;
    int count;
};

static int delete_row(void *argument, struct error *err)
{
    struct deletion *deletion = argument;
    return deletion->count =
               sql_run(err, "DELETE FROM images WHERE id = ? AND " UNNEEDED, "t", deletion->id);
}

int store_delete_image(const char *id, struct error *err)
{
    struct deletion deletion = {.id = id};
    return sql_durably(delete_row, &deletion, err) < 0 ? -1 : deletion.count;
}
