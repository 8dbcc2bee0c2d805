#include "store/builds.h"

#include "base/clock.h"
#include "store/seal.h"
#include "store/sql.h"
#include "store/templates.h"

#define UNTAGGED_KEPT "20"
#define LOGS_KEPT "100"

struct change {
    const char *id;
    const char *settings;
    const char *template_id;
    const char *tags;
};

static int add(void *argument, struct error *err)
{
    const struct change *change = argument;
    if (sql_run(err,
                "INSERT INTO builds (id, template, status, created_ms, updated_ms, settings) "
                "VALUES (?1, ?2, 'waiting', ?3, ?3, ?4)",
                "ttit", change->id, change->template_id, clock_now_ms(), change->settings) < 0 ||
        sql_run(err, "UPDATE templates SET build_count = build_count + 1 WHERE id = ?", "t",
                change->template_id) < 0)
        return -1;
    return sql_run(
        err,
        "DELETE FROM builds WHERE id IN (SELECT id FROM builds b WHERE template = ? "
        "  AND status != 'building' AND NOT EXISTS (SELECT 1 FROM tags WHERE build = b.id) "
        "  ORDER BY number DESC LIMIT -1 OFFSET " UNTAGGED_KEPT ")",
        "t", change->template_id);
}

int store_add_build(const char *template_id, const char *id, const char *settings,
                    struct error *err)
{
    return sql_together(add, &(struct change){id, settings, .template_id = template_id}, err);
}

int store_each_build(const struct build_query *query, build_visitor *visit, void *context,
                     struct error *err)
{
    auto_rows struct rows rows = sql_query(
        "SELECT number, id, status, created_ms, updated_ms, settings, image, "
        "  (SELECT json_group_array(tag) FROM tags WHERE build = b.id) "
        "FROM builds b WHERE template = ?1 AND (?3 = 0 OR number < ?3) AND (?2 IS NULL OR "
        "  id = coalesce((SELECT build FROM tags WHERE template = ?1 AND tag = ?2), ?2)) "
        "ORDER BY number DESC LIMIT ?4",
        "ttii", query->template_id, query->which, query->before, query->limit ? query->limit : -1);
    int result;
    while ((result = sql_step(&rows, err)) > 0) {
        const struct build_row row = {sql_int(&rows, 0),  sql_text(&rows, 1), sql_text(&rows, 2),
                                      sql_int(&rows, 3),  sql_int(&rows, 4),  sql_text(&rows, 5),
                                      sql_text(&rows, 6), sql_text(&rows, 7)};
        if (visit(&row, context, err) < 0)
            return -1;
    }
    return result;
}

int store_begin_build(const char *id, struct error *err)
{
    int begun = sql_run(err,
                        "UPDATE builds SET status = 'building', updated_ms = ? "
                        "WHERE id = ? AND status = 'waiting'",
                        "it", clock_now_ms(), id);
    return begun ? begun : error_set(err, ERROR_EXISTS, "this build has been started already");
}

int store_note_build_image(const char *id, const char *image, struct error *err)
{
    int noted = sql_run(err, "UPDATE builds SET image = ? WHERE id = ?", "tt", image, id);
    if (noted < 0 && err->kind == ERROR_EXISTS)
        return error_set(err, ERROR_UNAVAILABLE, "the template was being replaced: try again");
    if (noted <= 0)
        return noted ? -1 : error_set(err, ERROR_NOT_FOUND, "the template has been deleted");
    return sql_run(err,
                   "UPDATE images SET template = (SELECT template FROM builds WHERE id = ?) "
                   "WHERE id = ?",
                   "tt", id, image) < 0
               ? -1
               : 0;
}

/* Those of the tenant whose build this is. */
static int drop_old_logs(const char *id, struct error *err)
{
    return sql_run(err,
                   "DELETE FROM build_lines WHERE build IN (SELECT b.id FROM builds b "
                   "  JOIN templates t ON t.id = b.template WHERE status IN ('ready', 'error') "
                   "  AND tenant = (SELECT tenant FROM templates "
                   "    WHERE id = (SELECT template FROM builds WHERE id = ?)) "
                   "  ORDER BY updated_ms DESC, b.number DESC LIMIT -1 OFFSET " LOGS_KEPT ")",
                   "t", id);
}

static int end(void *argument, struct error *err)
{
    const struct change *change = argument;
    if (sql_run(err, "UPDATE builds SET status = ?, settings = ?, updated_ms = ? WHERE id = ?",
                "ttit", change->tags ? "ready" : "error", change->settings, clock_now_ms(),
                change->id) < 0 ||
        drop_old_logs(change->id, err) < 0)
        return -1;
    return change->tags ? store_put_tags(change->id, change->tags, err) : 0;
}

int store_end_build(const char *id, const char *settings, const char *tags, struct error *err)
{
    return sql_durably(end, &(struct change){id, settings, .tags = tags}, err);
}

int store_abandon_builds(struct error *err)
{
    return sql_run(
        err,
        "UPDATE builds SET status = 'error', updated_ms = ?, settings = json_set(settings, "
        "  '$.reason.message', 'the server stopped during the build: build it again') "
        "WHERE status = 'building'",
        "i", clock_now_ms());
}

int store_add_build_line(const char *build, const struct build_line *line, struct error *err)
{
    auto_buf struct buf sealed = BUF(SEALED_MAX);
    if (seal(line->message, build, &sealed, err) < 0)
        return -1;
    return sql_run(err,
                   "INSERT INTO build_lines (build, number, at_ms, level, step, message) "
                   "SELECT ?1, coalesce(max(number) + 1, 0), ?2, ?3, ?4, ?5 FROM build_lines "
                   "WHERE build = ?1",
                   "tittx", build, line->at_ms, line->level, line->step, &sealed);
}

int store_each_build_line(const char *build, int64_t offset, int64_t limit,
                          int (*visit)(const struct build_line *line, void *context,
                                       struct error *err),
                          void *context, struct error *err)
{
    auto_rows struct rows rows =
        sql_query("SELECT at_ms, level, step, message FROM build_lines "
                  "WHERE build = ? AND number >= ? ORDER BY number LIMIT ?",
                  "tii", build, offset, limit);
    int result;
    while ((result = sql_step(&rows, err)) > 0) {
        auto_buf struct buf message = BUF(SEALED_MAX);
        if (unseal_column(&rows, 3, build, &message, err) < 0 ||
            visit(&(struct build_line){sql_int(&rows, 0), sql_text(&rows, 1), sql_text(&rows, 2),
                                       buf_str(&message)},
                  context, err) < 0)
            return -1;
    }
    return result;
}
