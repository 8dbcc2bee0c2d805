/* E2B's /files, which carries the contents of files both ways without holding them. */
#include "sandbox/files.h"

#include <ctype.h>
#include <inttypes.h>

#include "api/e2b/entry.h"
#include "api/services.h"
#include "base/text.h"
#include "http/content.h"
#include "http/gunzip.h"
#include "http/multipart.h"

#define METADATA_HEADER "X-Metadata-"
#define METADATA_KEY_MAX 246 /* an attribute's name has 255 bytes, with its prefix */
#define METADATA_MAX 4096
#define FILES_MAX 10000

static struct operation operation_for(const struct request *req)
{
    return OPERATION(req->box, request_query(req, "username"),
                     http_wait(req->http, HTTP_PATIENCE_MS));
}

static int download(struct request *req, struct error *err)
{
    struct http_exchange *http = req->http;
    const char *path = request_query(req, "path");
    struct file_range range = WHOLE_FILE;
    bool partial = content_read_range(http, &range.offset, &range.length);

    auto_operation struct operation op = operation_for(req);
    struct download file;
    if (operation_check_user(&op, err) < 0 || files_read(&op, path, range, &file, err) < 0)
        return -1;

    partial &= file.range.length >= 0 && file.size > 0;
    if (partial && file.range.length == 0) {
        http_add_header(http, "Content-Range", "bytes */%" PRId64, file.size);
        return reply_json(req, 416,
                          json_pack("{si ss}", "code", 416, "message",
                                    "the range starts after the end of the file"));
    }
    if (partial)
        http_add_header(http, "Content-Range", "bytes %" PRId64 "-%" PRId64 "/%" PRId64,
                        file.range.offset, file.range.offset + file.range.length - 1, file.size);
    http_add_header(http, "Accept-Ranges", "bytes");
    content_begin_untrusted(http, partial ? 206 : 200, path ? path : "", file.range.length);
    return content_send(http, &file.contents, err);
}

static bool is_printable(const char *text)
{
    while (*text >= ' ' && *text <= '~')
        text++;
    return !*text;
}

static int read_metadata(const struct http_reader *request, json_t *metadata, struct error *err)
{
    size_t total = 0;
    for (const struct http_header *header = request->headers;
         header < request->headers + request->header_count; header++) {
        if (strncasecmp(header->name, METADATA_HEADER, strlen(METADATA_HEADER)) != 0)
            continue;
        char key[METADATA_KEY_MAX + 1];
        if (!text_format(key, sizeof key, "%s", header->name + strlen(METADATA_HEADER)) || !*key)
            return error_set(err, ERROR_INVALID, "a metadata key must have 1 to %d characters",
                             METADATA_KEY_MAX);
        if (!is_printable(header->value))
            return error_set(err, ERROR_INVALID,
                             "the value of the metadata key %s must be printable ASCII", key);
        if ((total += strlen(key) + strlen(header->value)) > METADATA_MAX)
            return error_set(err, ERROR_INVALID, "a file's metadata is larger than %d bytes",
                             METADATA_MAX);

        for (char *c = key; *c; c++)
            *c = (char)tolower((unsigned char)*c);
        json_object_set_new(metadata, key, json_string(header->value));
    }
    return 0;
}

static int upload_one(struct request *req, const char *path, json_t *metadata,
                      struct source *contents, struct error *err)
{
    if (!path || !*path)
        return error_set(
            err, ERROR_INVALID,
            "the file has no name: give a path in the query, or a filename for each part");

    auto_operation struct operation op = operation_for(req);
    struct file_entry entry;
    if (operation_check_user(&op, err) < 0 ||
        files_write(&op, path, metadata, contents, &entry, err) < 0)
        return -1;
    return reply_add_item(req, entry_describe_upload(&entry), err);
}

static int upload_parts(struct request *req, json_t *metadata, struct source *body,
                        struct error *err)
{
    auto_multipart struct multipart parts;
    json_auto_t *seen = json_object();
    int result = multipart_open(&parts, body, http_header(req->http, "Content-Type"), err);
    while (result >= 0 && (result = multipart_next(&parts, err)) > 0) {
        if (!text_equal(buf_str(&parts.name), "file"))
            continue;
        const char *path =
            request_query(req, "path") ? request_query(req, "path") : buf_str(&parts.filename);
        if (json_object_get(seen, path))
            return error_set(
                err, ERROR_INVALID,
                "two files in the request have the path %s: only the first was written", path);
        if (json_object_size(seen) == FILES_MAX)
            return error_set(err, ERROR_TOO_LARGE,
                             "the request has more than %d files: only those were written",
                             FILES_MAX);
        json_object_set_new_nocheck(seen, path, json_true());
        result = upload_one(req, path, metadata, &parts.contents, err);
    }
    if (result == 0 && json_object_size(seen) == 0)
        return error_set(err, ERROR_INVALID, "the request has no part named \"file\"");
    return result;
}

static int upload(struct request *req, struct error *err)
{
    struct http_exchange *http = req->http;
    const char *encoding = http_header(http, "Content-Encoding");
    bool gzipped = encoding && strcasecmp(encoding, "gzip") == 0;
    if (encoding && !gzipped && strcasecmp(encoding, "identity") != 0)
        return error_set(err, ERROR_INVALID, "Content-Encoding must be gzip, or absent");
    json_auto_t *metadata = json_object();
    if (read_metadata(http->request, metadata, err) < 0)
        return -1;

    auto_gunzip struct gunzip gunzip = gunzip_new(&http->body);
    struct source *body = gzipped ? &gunzip.source : &http->body;
    reply_begin_array(req, NULL);
    int result;
    if (http_has_type(http, "multipart/form-data"))
        result = upload_parts(req, metadata, body, err);
    else if (http_has_type(http, "application/octet-stream"))
        result = upload_one(req, request_query(req, "path"), metadata, body, err);
    else
        result = error_set(err, ERROR_INVALID,
                           "Content-Type must be multipart/form-data or application/octet-stream");
    return result < 0 ? -1 : reply_end_array(req, 200);
}

static const struct route routes[] = {
    {"GET", "/files", NEEDS_TOKEN_OR_SIGNATURE, BY_ACCESS, download},
    {"POST", "/files", NEEDS_TOKEN_OR_SIGNATURE, BY_ACCESS, upload},
    {0},
};

const struct service e2b_files_service = {routes, refuse_plainly};
