#include "store/backup.h"

#include <jansson.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "store/objects.h"
#include "store/seal.h"

#define FOREIGN "settings ->> 'profile' != 'native'"
#define SURVIVORS "sandboxes WHERE state != 'running' OR settings ->> 'at_deadline' != 'ended'"

void store_abandon_backup(void)
{
    static const char *const files[] = {STORE_COPY, STORE_COPY "-journal", STORE_COPY "-wal",
                                        STORE_COPY "-shm"};
    for (size_t i = 0; i < COUNT(files); i++)
        unlink(files[i]);
}

/* Containers and remote sandboxes stay the original's, which may still be running. */
static int cut_ties(void *unused, struct error *err)
{
    if (sql_run(err,
                "INSERT INTO endings (id, tenant, started_ms, ended_ms, reason, settings) "
                "SELECT id, tenant, started_ms, ?, 'host restarted', settings FROM sandboxes "
                "WHERE " FOREIGN,
                "i", clock_now_ms()) < 0)
        return -1;
    return sql_script("DELETE FROM sandboxes WHERE " FOREIGN ";"
                      "DELETE FROM remotes;"
                      "UPDATE blobs SET size = 0 WHERE digest IS NULL;"
                      "DELETE FROM blobs WHERE digest IS NULL",
                      err);
}

int store_begin_backup(bool use_s3, struct error *err)
{
    if (access(STORE_DATABASE, R_OK) < 0)
        return error_system(err, "opening data/" STORE_DATABASE);
    if (objects_prepare(use_s3, err) < 0 || objects_hold(err) < 0)
        return -1;
    store_abandon_backup();
    if (sql_connect(STORE_DATABASE, err) < 0 ||
        sql_script("VACUUM INTO '" STORE_COPY "'", err) < 0 || store_open_file(STORE_COPY, err) < 0)
        return -1;
    return sql_together(cut_ties, NULL, err);
}

static int each_image_layer(stored_visitor *visit, void *context, struct error *err)
{
    auto_rows struct rows rows = sql_query("SELECT id, config FROM images", "");
    int result;
    while ((result = sql_step(&rows, err)) > 0) {
        auto_buf struct buf text = BUF(SEALED_MAX);
        if (unseal_column(&rows, 1, sql_text(&rows, 0), &text, err) < 0)
            return -1;
        json_auto_t *config = json_loads(buf_str(&text), 0, NULL);
        const char *layer = json_string_value(json_object_get(config, "layer"));
        if (!layer)
            return error_set(err, ERROR_INTERNAL, "an image's settings are damaged");
        if (visit(STORED_LAYER, layer, context, err) < 0)
            return -1;
    }
    return result;
}

int store_each_needed(stored_visitor *visit, void *context, struct error *err)
{
    auto_rows struct rows rows = sql_query(
        "SELECT ?1, id FROM " SURVIVORS " UNION SELECT ?1, id FROM volumes "
        "UNION SELECT ?2, id FROM snapshots UNION SELECT ?2, id FROM images "
        "UNION SELECT ?3, settings ->> 'layer' FROM " SURVIVORS " "
        "UNION SELECT ?3, settings ->> 'layer' FROM snapshots",
        "iii", (int64_t)STORED_CHANGING_DISK, (int64_t)STORED_FIXED_DISK, (int64_t)STORED_LAYER);
    int result;
    while ((result = sql_step(&rows, err)) > 0)
        if (visit((enum stored_kind)sql_int(&rows, 0), sql_text(&rows, 1), context, err) < 0)
            return -1;
    return result < 0 ? -1 : each_image_layer(visit, context, err);
}

int store_measure(int64_t *bytes, struct error *err)
{
    auto_rows struct rows rows =
        sql_query("SELECT page_count * page_size + (SELECT coalesce(sum(size), 0) FROM blobs) "
                  "FROM pragma_page_count, pragma_page_size",
                  "");
    if (sql_step(&rows, err) < 0)
        return -1;
    *bytes += sql_int(&rows, 0);
    return 0;
}

int store_each_object(object_visitor *visit, void *context, struct error *err)
{
    auto_rows struct rows rows = sql_query("SELECT object, is_remote, size FROM blobs", "");
    int result;
    while ((result = sql_step(&rows, err)) > 0) {
        struct object object = {.is_remote = sql_int(&rows, 1)};
        text_format(object.name, sizeof object.name, "%s", sql_text(&rows, 0));
        auto_fd int file = object_open(&object, sql_int(&rows, 2), err);
        if (file < 0 && err->kind != ERROR_NOT_FOUND)
            return error_wrap(err, "reading an artifact%s",
                              object.is_remote ? " (are these the server's settings?)" : "");
        if (visit(object.name, file, context, err) < 0)
            return -1;
    }
    return result;
}

int store_finish_backup(struct error *err)
{
    if (sql_script("UPDATE blobs SET is_remote = 0; PRAGMA journal_mode = DELETE", err) < 0)
        return -1;
    int file = open(STORE_COPY, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return error_system(err, "opening data/" STORE_COPY);
    store_abandon_backup();
    return file;
}
