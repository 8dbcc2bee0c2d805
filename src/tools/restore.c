#include "tools/restore.h"

#include "base/text.h"
#include "store/notes.h"
#include "tools/artifacts.h"

#include <archive.h>
#include <archive_entry.h>
#include <sys/stat.h>

/* The files travel as one tar, which keeps their modes and takes one process in the sandbox. */
struct shipment {
    int64_t tenant;
    struct operation op;
    struct archive *archive;
    bool is_begun;
    bool is_broken;       /* nothing more is to be sent */
    struct error failure; /* of the connection */
    bool is_short;        /* of a file, for the reason that follows */
    struct error reason;
};

DEFINE_RELEASE(release_entry, struct archive_entry *, archive_entry_free)

static void release_shipment(struct shipment *shipment)
{
    shipment->is_broken = true;
    archive_write_free(shipment->archive);
    operation_close(&shipment->op);
}

#define auto_shipment AUTO(release_shipment)

/* libarchive is told of no failure, since one that has failed never frees its buffer. */
static la_ssize_t send_bytes(struct archive *archive, void *context, const void *bytes, size_t len)
{
    struct shipment *shipment = context;
    if (!shipment->is_broken)
        shipment->is_broken =
            bulk_write(&shipment->op, (struct span){bytes, len}, &shipment->failure) < 0;
    return (la_ssize_t)len;
}

static int begin(struct shipment *shipment, struct sandbox *box, bool replaces, int caller,
                 struct error *err)
{
    *shipment = (struct shipment){
        sandbox_info(box)->spec.tenant, OPERATION(box, NULL, ((struct wait){NEVER, caller})),
        archive_write_new(), .failure = {ERROR_INTERNAL, "packing the files failed"}};
    if (!shipment->archive)
        return error_no_memory(err);
    bulk_begin_restore(&shipment->op, WORKSPACE_DATA, replaces);
    archive_write_set_format_gnutar(shipment->archive);
    archive_write_set_bytes_per_block(shipment->archive, FRAME_CHUNK);
    archive_write_set_bytes_in_last_block(shipment->archive, 1);
    return archive_write_open(shipment->archive, shipment, NULL, send_bytes, NULL) == ARCHIVE_OK
               ? 0
               : error_no_memory(err);
}

static int broken(const struct shipment *shipment, struct error *err)
{
    *err = shipment->failure;
    return -1;
}

static int add(const struct artifact_row *row, void *context, struct error *err)
{
    struct shipment *shipment = context;
    bool fits = artifact_check_length(row->path, err) == 0;
    auto_file_source struct file_source contents = file_source_new(
        !fits || S_ISDIR(row->mode) ? -1 : blob_open(shipment->tenant, row->blob.digest, err));
    if (!fits || (contents.fd < 0 && !S_ISDIR(row->mode))) {
        shipment->is_short = true;
        shipment->reason = *err;
        error_prefix(&shipment->reason, "%s", row->path + 1);
        return err->kind == ERROR_UNAVAILABLE ? -1 : 0;
    }

    char target[PATH_MAX] = "";
    AUTO(release_entry) struct archive_entry *entry = archive_entry_new();
    if (!entry || (S_ISLNK(row->mode) && read(contents.fd, target, sizeof target - 1) < 0))
        return error_system(err, "reading %s", row->path + 1);
    archive_entry_copy_pathname(entry, row->path + 1);
    archive_entry_set_mode(entry, (mode_t)row->mode);
    archive_entry_set_size(entry, S_ISREG(row->mode) ? row->blob.size : 0);
    archive_entry_set_mtime(entry, row->created_ms / 1000, 0);
    archive_entry_copy_symlink(entry, S_ISLNK(row->mode) ? target : NULL);
    if (archive_write_header(shipment->archive, entry) < ARCHIVE_WARN || shipment->is_broken)
        return broken(shipment, err);
    shipment->is_begun = true;

    struct span piece;
    int more = 0;
    while (S_ISREG(row->mode) && (more = source_read(&contents.source, &piece, err)) > 0)
        if (archive_write_data(shipment->archive, piece.bytes, piece.len) < 0 ||
            shipment->is_broken)
            return broken(shipment, err);
    return more;
}

static int end(struct shipment *shipment, struct error *err)
{
    if (shipment->is_begun &&
        (archive_write_close(shipment->archive) != ARCHIVE_OK || shipment->is_broken))
        return broken(shipment, err);
    if (shipment->is_begun && bulk_end(&shipment->op, err) < 0)
        return -1;
    *err = shipment->reason;
    return shipment->is_short ? -1 : 0;
}

int restore_one(struct sandbox *box, const struct artifact_row *row, int caller, struct error *err)
{
    auto_shipment struct shipment shipment;
    return begin(&shipment, box, true, caller, err) < 0 || add(row, &shipment, err) < 0
               ? -1
               : end(&shipment, err);
}

/* The store cannot be used while its rows are visited, so they are copied a page at a time. */
struct page {
    struct artifact_row rows[64];
    size_t count;
};

static void clear_page(struct page *page)
{
    while (page->count > 0)
        free((char *)page->rows[--page->count].path);
}

static int add_to_page(const struct artifact_row *row, void *context, struct error *err)
{
    struct page *page = context;
    page->rows[page->count] = *row;
    return (page->rows[page->count++].path = strdup(row->path)) ? 0 : error_no_memory(err);
}

/* Going by path comes to each directory before its contents. */
static int each_present(const struct workspace *workspace, const char *under,
                        artifact_visitor *visit, void *context, struct error *err)
{
    AUTO(clear_page) struct page page = {0};
    char last[PATH_MAX] = "";
    const struct artifact_query query = {workspace->tenant,       workspace->key,
                                         .under = under,          .after_path = last,
                                         .directories_too = true, .limit = COUNT(page.rows)};
    do {
        clear_page(&page);
        if (store_each_artifact(&query, add_to_page, &page, err) < 0)
            return -1;
        for (size_t i = 0; i < page.count; i++)
            if (visit(&page.rows[i], context, err) < 0)
                return -1;
        if (page.count > 0)
            text_format(last, sizeof last, "%s", page.rows[page.count - 1].path);
    } while (page.count > 0);
    return 0;
}

int restore_tree(const struct workspace *workspace, struct sandbox *box, const char *under,
                 bool replaces, int caller, struct error *err)
{
    auto_shipment struct shipment shipment;
    return begin(&shipment, box, replaces, caller, err) < 0 ||
                   each_present(workspace, under, add, &shipment, err) < 0
               ? -1
               : end(&shipment, err);
}

struct recovery {
    const char *sandbox;
    struct changes *changes;
    struct shipment *shipment;
    bool has_failed;
};

/* A file that differs from the stored version, and is older than it, has gone back in time. */
static bool was_lost(const struct changes *changes, const struct artifact_row *row)
{
    const struct finding found = changes_read(json_object_get(changes->changed, row->path));
    return json_object_get(changes->gone, row->path) ||
           ((S_ISREG(found.mode) || S_ISLNK(found.mode)) && !S_ISDIR(row->mode) &&
            (found.changed_ms < row->created_ms || (found.size == 0 && row->blob.size > 0)));
}

static int add_if_lost(const struct artifact_row *row, void *context, struct error *err)
{
    const struct recovery *recovery = context;
    return was_lost(recovery->changes, row) ? add(row, recovery->shipment, err) : 0;
}

/* If it may not have come back, the sandbox no longer holds that version: its absence is then no
 * deletion, and what is left of it is no change. */
static int settle_if_lost(const struct artifact_row *row, void *context, struct error *err)
{
    const struct recovery *recovery = context;
    if (!was_lost(recovery->changes, row))
        return 0;
    const struct finding left =
        changes_read(json_object_get(recovery->changes->changed, row->path));
    json_object_del(recovery->changes->changed, row->path);
    json_object_del(recovery->changes->gone, row->path);
    if (!recovery->has_failed)
        return 0;
    return left.mode ? changes_note_held(recovery->sandbox, row->path, left.stamp, "lost", err)
                     : store_set_note((struct note_name){recovery->sandbox, NOTE_HELD, row->path},
                                      NULL, err);
}

int restore_lost(struct workspace *workspace, struct changes *changes, int caller,
                 struct error *err)
{
    auto_shipment struct shipment shipment;
    struct recovery recovery = {sandbox_info(workspace->box)->id, changes, &shipment, false};
    recovery.has_failed = begin(&shipment, workspace->box, true, caller, err) < 0 ||
                          each_present(workspace, "", add_if_lost, &recovery, err) < 0 ||
                          end(&shipment, err) < 0;
    if (recovery.has_failed && restore_may_yet_work(err))
        return -1;
    return each_present(workspace, "", settle_if_lost, &recovery, err) < 0 || recovery.has_failed
               ? -1
               : 0;
}

bool restore_may_yet_work(const struct error *failure)
{
    return failure->kind == ERROR_UNAVAILABLE || failure->kind == ERROR_CANCELED ||
           failure->kind == ERROR_NOT_RUNNING || failure->kind == ERROR_TIMEOUT;
}
