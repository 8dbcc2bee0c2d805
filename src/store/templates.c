#include "store/templates.h"

#include "base/clock.h"
#include "base/text.h"
#include "store/sql.h"

#define TEMPLATES_MAX 1000
#define SELECT                                                                                     \
    "SELECT number, id, tenant, name, created_ms, build_count, spawn_count, spawned_ms, "          \
    "  EXISTS (SELECT 1 FROM tags WHERE template = t.id) FROM templates t WHERE tenant = ?1 "

static int read_next(struct rows *rows, struct template_row *row, struct error *err)
{
    int found = sql_step(rows, err);
    if (found <= 0)
        return found;
    *row = (struct template_row){.number = sql_int(rows, 0),
                                 .tenant = sql_int(rows, 2),
                                 .created_ms = sql_int(rows, 4),
                                 .build_count = sql_int(rows, 5),
                                 .spawn_count = sql_int(rows, 6),
                                 .spawned_ms = sql_int(rows, 7),
                                 .has_tags = sql_int(rows, 8)};
    text_format(row->id, sizeof row->id, "%s", sql_text(rows, 1));
    text_format(row->name, sizeof row->name, "%s", sql_text(rows, 3));
    return 1;
}

int store_find_template(int64_t tenant, const char *which, struct template_row *row,
                        struct error *err)
{
    auto_rows struct rows rows =
        sql_query(SELECT "AND ?2 IN (id, name) ORDER BY number", "it", tenant, which);
    int found = read_next(&rows, row, err);
    return found ? MIN(found, 0)
                 : error_set(err, ERROR_NOT_FOUND, "template '%s' not found", which);
}

int store_ensure_template(struct template_row *row, struct error *err)
{
    const struct template_row wanted = *row;
    if (sql_run(err,
                "INSERT INTO templates (id, tenant, name, created_ms) SELECT ?1, ?2, ?3, ?4 "
                "WHERE (SELECT count(*) < ?5 AND NOT total(?3 IN (id, name)) FROM templates "
                "  WHERE tenant = ?2)",
                "titii", wanted.id, wanted.tenant, wanted.name, clock_now_ms(),
                (int64_t)TEMPLATES_MAX) < 0)
        return -1;
    if (store_find_template(wanted.tenant, wanted.name, row, err) == 0)
        return 0;
    return err->kind != ERROR_NOT_FOUND
               ? -1
               : error_set(err, ERROR_LIMIT, "a tenant may have %d templates: delete one first",
                           TEMPLATES_MAX);
}

int store_list_templates(int64_t tenant, int64_t before, struct template_row *found, int limit,
                         struct error *err)
{
    auto_rows struct rows rows =
        sql_query(SELECT "AND (?2 = 0 OR number < ?2) ORDER BY number DESC", "ii", tenant, before);
    int count = 0, result = 0;
    while (count < limit && (result = read_next(&rows, &found[count], err)) > 0)
        count++;
    return result < 0 ? -1 : count;
}

void store_note_spawn(const char *template_id)
{
    struct error unimportant;
    (void)sql_run(&unimportant,
                  "UPDATE templates SET spawn_count = spawn_count + 1, spawned_ms = ? WHERE id = ?",
                  "it", clock_now_ms(), template_id);
}

static int delete_one(void *id, struct error *err)
{
    if (sql_run(err, "UPDATE images SET cache_key = NULL WHERE template = ?", "t", id) < 0)
        return -1;
    return sql_run(err, "DELETE FROM templates WHERE id = ?", "t", id);
}

int store_delete_template(const char *id, struct error *err)
{
    return sql_durably(delete_one, (void *)id, err);
}

static int delete_all(void *tenant, struct error *err)
{
    return sql_run(err, "DELETE FROM templates WHERE tenant = ?", "i", *(int64_t *)tenant);
}

int store_delete_templates(int64_t tenant, struct error *err)
{
    return sql_durably(delete_all, &tenant, err);
}

struct tagging {
    const char *owner;
    const char *tags;
};

int store_put_tags(const char *build, const char *tags, struct error *err)
{
    int added = sql_run(err,
                        "INSERT OR REPLACE INTO tags (template, tag, build, created_ms) "
                        "SELECT template, value, builds.id, ? FROM builds, json_each(?) "
                        "WHERE builds.id = ? AND status = 'ready' AND image IS NOT NULL",
                        "itt", clock_now_ms(), tags, build);
    return added ? added : error_set(err, ERROR_NOT_FOUND, "the build is no longer kept");
}

static int add_tags(void *argument, struct error *err)
{
    const struct tagging *tagging = argument;
    return store_put_tags(tagging->owner, tagging->tags, err);
}

int store_add_tags(const char *build, const char *tags, struct error *err)
{
    return sql_durably(add_tags, &(struct tagging){build, tags}, err);
}

static int delete_tags(void *argument, struct error *err)
{
    const struct tagging *tagging = argument;
    return sql_run(
        err, "DELETE FROM tags WHERE template = ? AND tag IN (SELECT value FROM json_each(?))",
        "tt", tagging->owner, tagging->tags);
}

int store_delete_tags(const char *template_id, const char *tags, struct error *err)
{
    return sql_durably(delete_tags, &(struct tagging){template_id, tags}, err);
}

int store_each_tag(const char *template_id,
                   int (*visit)(const struct tag_row *row, void *context, struct error *err),
                   void *context, struct error *err)
{
    auto_rows struct rows rows =
        sql_query("SELECT tag, build, created_ms FROM tags WHERE template = ? ORDER BY tag", "t",
                  template_id);
    int result;
    while ((result = sql_step(&rows, err)) > 0)
        if (visit(&(struct tag_row){sql_text(&rows, 0), sql_text(&rows, 1), sql_int(&rows, 2)},
                  context, err) < 0)
            return -1;
    return result;
}
