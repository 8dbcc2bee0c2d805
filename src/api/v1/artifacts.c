/* Artifacts over plain HTTP: uploads, signed links, and what `hutch artifact` calls. */
#include "api/mcp/selection.h"
#include "api/page.h"
#include "api/services.h"
#include "base/text.h"
#include "http/content.h"
#include "http/multipart.h"

#define UPLOAD_MAX ((int64_t)(25 * MIB))

static int read_parts(struct request *req, struct blob_batch *batch, struct blob *blob,
                      struct buf *path, struct error *err)
{
    auto_multipart struct multipart parts;
    int result =
        multipart_open(&parts, &req->http->body, http_header(req->http, "Content-Type"), err);
    while (result >= 0 && (result = multipart_next(&parts, err)) > 0) {
        if (text_equal(buf_str(&parts.name), "path"))
            result = source_fill(&parts.contents, path, SIZE_MAX, "the path", err);
        else if (text_equal(buf_str(&parts.name), "key"))
            return error_set(err, ERROR_INVALID, "the key goes in the URL, as ?key=KEY");
        else if (text_equal(buf_str(&parts.name), "file") && blob->digest[0])
            return error_set(err, ERROR_INVALID, "an upload has one \"file\"");
        else if (text_equal(buf_str(&parts.name), "file") &&
                 (result = blob_add(batch, &parts.contents, UPLOAD_MAX, blob, err)) < 0)
            return error_wrap(err, "storing the file");
    }
    if (result == 0 && (!blob->digest[0] || path->len == 0 || strlen(path->data) != path->len))
        return error_set(err, ERROR_INVALID, "an upload has the parts \"file\" and \"path\"");
    return result;
}

static int upload(struct request *req, struct error *err)
{
    struct blob blob = {0};
    struct artifact made;
    auto_choice struct choice choice = {0};
    auto_buf struct buf path = BUF(PATH_MAX);
    auto_blob_batch struct blob_batch batch = BLOB_BATCH(req->tenant);
    if (choice_read(req, (const char *[]){NULL}, &choice, err) < 0 ||
        read_parts(req, &batch, &blob, &path, err) < 0 || blob_batch_commit(&batch, err) < 0 ||
        artifact_put(req->tenant, choice.key, buf_str(&path), &blob, &made, err) < 0)
        return -1;
    return reply_json(req, 200, artifact_describe_with_links(&made.row, LINK_LIFETIME_S));
}

static int send_contents(struct request *req, const struct artifact_row *row, struct error *err)
{
    auto_file_source struct file_source contents =
        file_source_new(blob_open(row->tenant, row->blob.digest, err));
    if (contents.fd < 0)
        return -1;
    if (request_query(req, "download"))
        content_begin_download(req->http, row->path, row->blob.size);
    else
        content_begin_untrusted(req->http, 200, row->path, row->blob.size);
    return content_send(req->http, &contents.source, err);
}

static int follow_link(struct request *req, struct error *err)
{
    return send_contents(req, &req->artifact.row, err);
}

static int add_to_page(const struct artifact_row *row, void *page, struct error *err)
{
    return page_add(page, row->version, artifact_describe(row), err);
}

static bool is_true(const struct request *req, const char *name)
{
    return request_query(req, name) && text_equal(request_query(req, name), "true");
}

static int list(struct request *req, struct error *err)
{
    char under[PATH_MAX];
    struct page page;
    auto_choice struct choice choice = {0};
    const char *path = request_query(req, "path");
    if (choice_read(req, (const char *[]){"path", "history", "limit", "nextToken", NULL}, &choice,
                    err) < 0 ||
        artifact_read_path(path ? path : "", under, err) < 0 || page_begin(req, &page, err) < 0)
        return -1;
    const struct artifact_query query = {req->tenant,
                                         choice.key,
                                         .under = under,
                                         .after = page.token,
                                         .ended_too = is_true(req, "history"),
                                         .limit = page.room + 1};
    return store_each_artifact(&query, add_to_page, &page, err) < 0 ? -1
                                                                    : reply_end_array(req, 200);
}

static int add_key(const struct artifact_key *key, void *req, struct error *err)
{
    return reply_add_item(req,
                          json_pack("{so sI sI ss}", "key", json_text(key->key), "files",
                                    key->files, "bytes", key->bytes, "changed_at",
                                    clock_format(key->changed_ms).text),
                          err);
}

static int list_keys(struct request *req, struct error *err)
{
    reply_begin_array(req, NULL);
    return store_each_artifact_key(req->tenant, add_key, req, err) < 0 ? -1
                                                                       : reply_end_array(req, 200);
}

static int get(struct request *req, struct error *err)
{
    struct artifact found;
    auto_choice struct choice choice = {0};
    if (choice_read(req, (const char *[]){"path", "cid", NULL}, &choice, err) < 0 ||
        artifact_find(req->tenant, choice.key, request_query(req, "path"),
                      request_query(req, "cid"), &found, err) < 0)
        return -1;
    return send_contents(req, &found.row, err);
}

static int delete (struct request *req, struct error *err)
{
    auto_choice struct choice choice = {0};
    const char *path = request_query(req, "path");
    if (choice_read(req, (const char *[]){"path", "purge", NULL}, &choice, err) < 0)
        return -1;
    if (!path || !*path)
        return error_set(err, ERROR_INVALID, "the query must give a path, which is / for all");
    return artifact_delete(req->tenant, choice.key, path, is_true(req, "purge"), err) < 0
               ? -1
               : reply_empty(req, 204);
}

static const struct route routes[] = {
    {"POST", "/artifacts/upload", NEEDS_AGENT, TO_MANAGE, upload},
    {"GET", "/artifacts/{version}/{name}", NEEDS_ARTIFACT_LINK, BY_ACCESS, follow_link},
    {"GET", "/v1/artifacts", NEEDS_KEY, TO_READ, list},
    {"GET", "/v1/artifacts/keys", NEEDS_KEY, TO_READ, list_keys},
    {"GET", "/v1/artifacts/content", NEEDS_AGENT, TO_READ, get},
    {"DELETE", "/v1/artifacts", NEEDS_KEY, TO_MANAGE, delete},
    {0},
};

const struct service v1_artifacts_service = {routes, refuse_plainly};
