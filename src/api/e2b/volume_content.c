/* The files in a volume, for whoever has its token. */
#include "api/services.h"
#include "base/text.h"
#include "http/content.h"
#include "sandbox/files.h"
#include "sandbox/volume.h"

#include <sys/stat.h>

#define DEPTH_MAX 1000

struct visit {
    struct volume_access access;
    char path[PATH_MAX];
    struct file_attributes attributes;
};

static void end_visit(struct visit *visit)
{
    volume_close(&visit->access);
}

#define auto_visit AUTO(end_visit)

static int begin_visit(struct request *req, struct visit *visit, struct error *err)
{
    *visit = (struct visit){VOLUME_ACCESS, .attributes = {.uid = -1, .gid = -1, .mode = -1}};
    struct file_attributes *wanted = &visit->attributes;
    const char *path = request_query(req, "path"), *force = request_query(req, "force");
    if (!path || !text_format(visit->path, sizeof visit->path, "/%s", path))
        return error_set(err, ERROR_INVALID, "the query must give a path, of under %d bytes",
                         PATH_MAX);
    if (force && !text_equal(force, "true") && !text_equal(force, "false"))
        return error_set(err, ERROR_INVALID, "force must be true or false");
    wanted->force = force && text_equal(force, "true");

    if (request_query_int(req, "uid", 0, UINT16_MAX, &wanted->uid, err) < 0 ||
        request_query_int(req, "gid", 0, UINT16_MAX, &wanted->gid, err) < 0 ||
        request_query_int(req, "mode", 0, ALLPERMS, &wanted->mode, err) < 0)
        return -1;
    return volume_open(&req->volume, http_wait(req->http, HTTP_PATIENCE_MS), &visit->access, err);
}

static json_t *describe(const struct file_entry *entry)
{
    const char *type = S_ISREG(entry->mode)   ? "file"
                       : S_ISDIR(entry->mode) ? "directory"
                       : S_ISLNK(entry->mode) ? "symlink"
                                              : "unknown";
    const char *name = entry->path[1] ? strrchr(entry->path, '/') + 1 : "/";
    return json_pack(
        "{so ss so sI sI sI sI ss ss ss so*}", "name", json_text(name), "type", type, "path",
        json_text(entry->path), "size", entry->size, "mode", entry->mode & ALLPERMS, "uid",
        entry->uid, "gid", entry->gid, "atime", clock_format(entry->accessed_ms).text, "mtime",
        clock_format(entry->modified_ms).text, "ctime", clock_format(entry->changed_ms).text,
        "target", entry->target ? json_text(entry->target) : NULL);
}

static int read_file(struct request *req, struct error *err)
{
    struct download file;
    auto_visit struct visit visit;
    if (begin_visit(req, &visit, err) < 0 ||
        files_read(&visit.access.op, visit.path, WHOLE_FILE, &file, err) < 0)
        return -1;
    content_begin_untrusted(req->http, 200, "", file.range.length);
    return content_send(req->http, &file.contents, err);
}

static int write_file(struct request *req, struct error *err)
{
    struct file_entry entry;
    auto_visit struct visit visit;
    if (begin_visit(req, &visit, err) < 0 ||
        files_put(&visit.access.op, visit.path, &visit.attributes, &req->http->body, &entry, err) <
            0)
        return -1;
    return reply_json(req, 201, describe(&entry));
}

static int list_directory(struct request *req, struct error *err)
{
    int64_t depth = 1;
    auto_visit struct visit visit;
    if (begin_visit(req, &visit, err) < 0 ||
        request_query_int(req, "depth", 1, DEPTH_MAX, &depth, err) < 0)
        return -1;

    files_begin_list(&visit.access.op, visit.path, depth);
    reply_begin_array(req, NULL);
    struct file_entry entry;
    int result;
    while ((result = files_next_entry(&visit.access.op, &entry, err)) > 0)
        if (reply_add_item(req, describe(&entry), err) < 0)
            return -1;
    return result < 0 ? -1 : reply_end_array(req, 200);
}

static int make_directory(struct request *req, struct error *err)
{
    struct file_entry entry;
    auto_visit struct visit visit;
    if (begin_visit(req, &visit, err) < 0 ||
        files_put_dir(&visit.access.op, visit.path, &visit.attributes, &entry, err) < 0)
        return -1;
    return reply_json(req, 201, describe(&entry));
}

static int examine(struct request *req, struct error *err)
{
    struct file_entry entry;
    auto_visit struct visit visit;
    if (begin_visit(req, &visit, err) < 0 ||
        files_stat(&visit.access.op, visit.path, &entry, err) < 0)
        return -1;
    return reply_json(req, 200, describe(&entry));
}

static int change(struct request *req, struct error *err)
{
    struct file_entry entry;
    auto_visit struct visit visit;
    struct file_attributes *wanted = &visit.attributes;
    if (begin_visit(req, &visit, err) < 0 || request_read_json(req, JSON_BODY_MAX, err) < 0 ||
        member_check_known(req->body, (const char *[]){"uid", "gid", "mode", NULL}, err) < 0 ||
        member_int(req->body, "uid", 0, UINT16_MAX, &wanted->uid, err) < 0 ||
        member_int(req->body, "gid", 0, UINT16_MAX, &wanted->gid, err) < 0 ||
        member_int(req->body, "mode", 0, ALLPERMS, &wanted->mode, err) < 0 ||
        files_change(&visit.access.op, visit.path, wanted, &entry, err) < 0)
        return -1;
    return reply_json(req, 200, describe(&entry));
}

static int remove_path(struct request *req, struct error *err)
{
    auto_visit struct visit visit;
    if (begin_visit(req, &visit, err) < 0 || files_erase(&visit.access.op, visit.path, err) < 0)
        return -1;
    return reply_empty(req, 204);
}

static const struct route routes[] = {
    {"GET", "/volumecontent/{volume}/file", NEEDS_VOLUME_TOKEN, BY_ACCESS, read_file},
    {"PUT", "/volumecontent/{volume}/file", NEEDS_VOLUME_TOKEN, BY_ACCESS, write_file},
    {"GET", "/volumecontent/{volume}/dir", NEEDS_VOLUME_TOKEN, BY_ACCESS, list_directory},
    {"POST", "/volumecontent/{volume}/dir", NEEDS_VOLUME_TOKEN, BY_ACCESS, make_directory},
    {"GET", "/volumecontent/{volume}/path", NEEDS_VOLUME_TOKEN, BY_ACCESS, examine},
    {"PATCH", "/volumecontent/{volume}/path", NEEDS_VOLUME_TOKEN, BY_ACCESS, change},
    {"DELETE", "/volumecontent/{volume}/path", NEEDS_VOLUME_TOKEN, BY_ACCESS, remove_path},
    {0},
};

const struct service e2b_volume_content_service = {routes, refuse_plainly};
