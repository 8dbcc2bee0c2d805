#include "store/apps.h"

#include "http/json.h"
#include "store/sql.h"

#define APPS_MAX 100
#define SOURCES_MAX ((int64_t)(64 * MIB))
#define FOOTPRINTS_MAX ((int64_t)(4 * MIB)) /* the memory that a listing takes */

struct change {
    int64_t tenant;
    const char *name;
    const char *app;
    const char *source;
};

static int put(void *argument, struct error *err)
{
    const struct change *change = argument;
    int put = sql_run(
        err,
        "INSERT OR REPLACE INTO apps (tenant, name, size, footprint, app, source) "
        "SELECT ?1, ?2, ?3, ?4, ?5, ?6 FROM (SELECT count(*) < ?7 AND total(size) + ?3 <= ?8 "
        "  AND total(footprint) + ?4 <= ?9 AS fits FROM apps WHERE tenant = ?1 AND name != ?2) "
        "WHERE fits",
        "itiittiii", change->tenant, change->name, (int64_t)strlen(change->source),
        (int64_t)json_footprint(change->app, strlen(change->app)), change->app, change->source,
        (int64_t)APPS_MAX, SOURCES_MAX, FOOTPRINTS_MAX);
    return put ? MIN(put, 0)
               : error_set(err, ERROR_LIMIT,
                           "a tenant may have %d apps, with 64 MiB of code and about 25,000 values "
                           "in their descriptors: remove some",
                           APPS_MAX);
}

int store_put_app(int64_t tenant, json_t *app, const char *source, struct error *err)
{
    auto_buf struct buf text = BUF(MIB);
    json_append(&text, json_incref(app));
    if (buf_check(&text, "the app", err) < 0)
        return -1;
    return sql_durably(put, &(struct change){tenant, member_text(app, "name"), text.data, source},
                       err);
}

static int say_missing(const char *name, struct error *err)
{
    return error_set(err, ERROR_NOT_FOUND, "there is no app \"%.100s\"", name);
}

bool store_has_app(int64_t tenant, const char *name)
{
    struct error err;
    auto_rows struct rows rows =
        sql_query("SELECT 1 FROM apps WHERE tenant = ? AND name = ?", "it", tenant, name);
    return sql_step(&rows, &err) > 0;
}

json_t *store_get_app(int64_t tenant, const char *name, json_t **source, struct error *err)
{
    auto_rows struct rows rows =
        sql_query("SELECT app, source FROM apps WHERE tenant = ? AND name = ?", "it", tenant, name);
    int found = sql_step(&rows, err);
    if (found < 0 || (found == 0 && say_missing(name, err) < 0))
        return NULL;
    *source = json_string_nocheck(sql_text(&rows, 1));
    return json_read_any(sql_text(&rows, 0), strlen(sql_text(&rows, 0)), err);
}

static int copy_list(int64_t tenant, struct buf *text, struct error *err)
{
    auto_rows struct rows rows =
        sql_query("SELECT app FROM apps WHERE tenant = ? ORDER BY name", "i", tenant);
    int found;
    buf_add_str(text, "[");
    while ((found = sql_step(&rows, err)) > 0)
        buf_printf(text, "%s%s", text->len > 1 ? "," : "", sql_text(&rows, 0));
    buf_add_str(text, "]");
    return found < 0 ? -1 : buf_check(text, "the list of apps", err);
}

/* It is parsed once the database has been let go. */
json_t *store_list_apps(int64_t tenant, struct error *err)
{
    auto_buf struct buf text = BUF(FOOTPRINTS_MAX);
    return copy_list(tenant, &text, err) < 0 ? NULL : json_read_any(text.data, text.len, err);
}

static int remove_app(void *argument, struct error *err)
{
    const struct change *change = argument;
    int removed = sql_run(err, "DELETE FROM apps WHERE tenant = ? AND name = ?", "it",
                          change->tenant, change->name);
    return removed ? MIN(removed, 0) : say_missing(change->name, err);
}

int store_delete_app(int64_t tenant, const char *name, struct error *err)
{
    return sql_durably(remove_app, &(struct change){.tenant = tenant, .name = name}, err);
}
