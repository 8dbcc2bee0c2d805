#include "guest/tar.h"

#include "base/text.h"

struct upload {
    struct channel *gateway;
    bool all_received;
};

int tar_blame(struct archive *archive, struct error *err)
{
    const char *reason = archive_error_string(archive);
    return error_set(err, ERROR_INVALID, "the archive is damaged, or is not a tar: %s",
                     reason ? reason : "it ends early");
}

static la_ssize_t receive(struct archive *archive, void *context, const void **bytes)
{
    struct upload *upload = context;
    struct error err;
    struct frame frame;
    if (upload->all_received)
        return 0;
    if (channel_receive(upload->gateway, &frame, WAIT_FOREVER, &err) < 0)
        return -1;
    upload->all_received = frame.type != FRAME_DATA;
    *bytes = frame_bytes(&frame, FIELD_BYTES).value;
    return (la_ssize_t)frame_bytes(&frame, FIELD_BYTES).len;
}

/* A warning is of a name that is not ASCII. */
int tar_receive(struct job *job, tar_visitor *visit, void *context, struct error *err)
{
    struct upload upload = {.gateway = job->gateway};
    struct archive *archive = archive_read_new();
    if (!archive)
        return error_no_memory(err);
    archive_read_support_filter_gzip(archive);
    archive_read_support_filter_zstd(archive);
    archive_read_support_format_empty(archive);
    archive_read_support_format_tar(archive);

    struct archive_entry *entry;
    int result = archive_read_open(archive, &upload, NULL, receive, NULL);
    while (result == ARCHIVE_OK || result == ARCHIVE_WARN) {
        result = archive_read_next_header(archive, &entry);
        if ((result == ARCHIVE_OK || result == ARCHIVE_WARN) &&
            visit(archive, entry, context, err) < 0)
            return -1;
    }
    if (result != ARCHIVE_EOF)
        return tar_blame(archive, err);
    for (const void *padding; receive(archive, &upload, &padding) > 0;)
        continue;
    return 0;
}

int tar_read_name(const char *name, struct path *path, struct error *err)
{
    char rooted[PATH_MAX];
    if (!name || !text_format(rooted, sizeof rooted, "/%s", name))
        return error_set(err, ERROR_INVALID, "the archive has an entry whose name cannot be used");
    return path_resolve(&(struct account){0}, rooted, path, err);
}
