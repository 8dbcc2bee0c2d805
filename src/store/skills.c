#include "store/skills.h"

#include "base/text.h"
#include "store/sql.h"
#include "store/tenants.h"

static int put(void *argument, struct error *err)
{
    const struct skill_row *skill = argument;
    if (store_check_tenant(skill->tenant, err) < 0)
        return -1;
    int added = sql_run(
        err,
        "INSERT OR REPLACE INTO skills (tenant, name, cid, description, digest, size, created_ms) "
        "SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7 "
        "WHERE (SELECT count(*) FROM skills WHERE tenant = ?1 AND name != ?2) < ?8",
        "ittttiii", skill->tenant, skill->name, skill->cid, skill->description, skill->blob.digest,
        skill->blob.size, skill->created_ms, (int64_t)TENANT_SKILLS_MAX);
    return added ? added
                 : error_set(err, ERROR_LIMIT,
                             "a tenant may have %d skills: remove one with `hutch skill rm`",
                             TENANT_SKILLS_MAX);
}

int store_put_skill(const struct skill_row *skill, struct error *err)
{
    return sql_durably(put, (void *)skill, err);
}

int store_each_skill(int64_t tenant, const char *which, skill_visitor *visit, void *context,
                     struct error *err)
{
    auto_rows struct rows rows =
        sql_query("SELECT name, cid, description, digest, size, created_ms FROM skills "
                  "WHERE tenant = ?1 AND (?2 IS NULL OR ?2 IN (name, cid)) ORDER BY name",
                  "it", tenant, which);
    int result;
    while ((result = sql_step(&rows, err)) > 0) {
        struct skill_row skill = {.tenant = tenant,
                                  .name = sql_text(&rows, 0),
                                  .cid = sql_text(&rows, 1),
                                  .description = sql_text(&rows, 2),
                                  .blob.size = sql_int(&rows, 4),
                                  .created_ms = sql_int(&rows, 5)};
        text_format(skill.blob.digest, sizeof skill.blob.digest, "%s", sql_text(&rows, 3));
        if (visit(&skill, context, err) < 0)
            return -1;
    }
    return result;
}

static int delete_row(void *argument, struct error *err)
{
    const struct skill_row *skill = argument;
    int count = sql_run(err, "DELETE FROM skills WHERE tenant = ? AND ? IN (name, cid)", "it",
                        skill->tenant, skill->name);
    return count ? count : error_set(err, ERROR_NOT_FOUND, "skill %.200s not found", skill->name);
}

int store_delete_skill(int64_t tenant, const char *which, struct error *err)
{
    return sql_durably(delete_row, &(struct skill_row){tenant, .name = which}, err);
}
