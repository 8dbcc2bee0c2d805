#include "tools/sync.h"

#include "auth/digest.h"
#include "base/file.h"
#include "base/text.h"
#include "sandbox/mount.h"
#include "store/artifacts.h"
#include "store/notes.h"
#include "store/seal.h"
#include "tools/changes.h"
#include "tools/restore.h"
#include "tools/settings.h"

#include <fcntl.h>
#include <sys/stat.h>

#define BATCH 200 /* files, whose names fit in one frame */

/* What is to be recorded for one name. */
struct entry {
    const char *name;
    int64_t mode; /* 0 if there is nothing to record */
    int64_t stamp;
    struct blob blob;
    bool is_withheld;
};

struct sync {
    struct workspace *workspace;
    const char *sandbox;
    int caller;
    struct changes changes;
    struct entry batch[BATCH];
    size_t count;
    size_t left_out; /* files, for the reason that follows */
    struct error reason;
};

static struct note_name mark_of(const char *sandbox, const char *digest,
                                struct seal_signature *room)
{
    *room = seal_sign("withheld", digest);
    return (struct note_name){sandbox, NOTE_WITHHELD, room->hex};
}

static struct note_name path_mark_of(const struct sandbox *box, const char *path)
{
    const char *name = text_after(path, WORKSPACE_DATA);
    return (struct note_name){sandbox_info(box)->id, NOTE_WITHHELD, name ? name : path};
}

static int set_marks(void *context, struct error *err)
{
    const struct note_name *marks = context;
    return store_set_note(marks[0], "", err) < 0 ? -1 : store_set_note(marks[1], "", err);
}

int sync_withhold(const struct sandbox *box, const char *path, const struct span *contents,
                  struct error *err)
{
    struct note_name marks[2] = {path_mark_of(box, path)};
    if (!contents)
        return store_set_note(marks[0], NULL, err);
    struct seal_signature room;
    marks[1] = mark_of(sandbox_info(box)->id, digest_of(contents->bytes, contents->len).hex, &room);
    return store_durably(set_marks, marks, err);
}

/* In doubt, it is. */
static bool is_marked(struct note_name mark)
{
    struct error err;
    return store_get_note(mark, NULL, &err) != 0;
}

bool sync_is_withheld(const struct sandbox *box, const char *path)
{
    return is_marked(path_mark_of(box, path));
}

static bool has_withheld_contents(const struct blob *blob, void *context)
{
    struct seal_signature room;
    return blob->size > 0 &&
           is_marked(mark_of(((const struct sync *)context)->sandbox, blob->digest, &room));
}

static void leave_out(struct sync *sync, const char *name, const struct error *reason)
{
    if (sync->left_out++ > 0)
        return;
    sync->reason = *reason;
    error_prefix(&sync->reason, "%s", name + 1);
}

static int take_file(struct sync *sync, struct bulk_reading *reading, struct blob_batch *blobs,
                     struct entry *entry, struct error *err)
{
    struct finding now;
    if (bulk_next_file(reading, &now, err) < 0)
        return -1;
    if (!S_ISREG(now.mode) &&
        !S_ISLNK(now.mode)) /* it has changed again, and will be reported again */
        return 0;

    int added = blob_add(blobs, &reading->contents,
                         MIN(now.size, tools_settings->file_mb * (int64_t)MIB), &entry->blob, err);
    if (added < 0 && err->kind != ERROR_NO_SPACE && err->kind != ERROR_TOO_LARGE)
        return -1;
    if (added < 0) {
        leave_out(sync, entry->name, err);
        return 0;
    }
    entry->mode = now.mode;
    entry->stamp = now.stamp;
    entry->is_withheld = added == 0;
    return 0;
}

/* Those that have a mode already need no reading. */
static int take_files(struct sync *sync, struct blob_batch *blobs, struct error *err)
{
    auto_operation struct operation op =
        OPERATION(sync->workspace->box, "root", ((struct wait){NEVER, sync->caller}));
    struct bulk_reading reading = bulk_begin_reading(&op, WORKSPACE_DATA);
    for (size_t i = 0; i < sync->count; i++)
        if (!sync->batch[i].mode)
            bulk_add_name(&reading, sync->batch[i].name);
    for (size_t i = 0; i < sync->count; i++)
        if (!sync->batch[i].mode && take_file(sync, &reading, blobs, &sync->batch[i], err) < 0)
            return -1;
    return 0;
}

/* The version that a withheld file has replaced must not come back in its place. */
static int end_replaced(const struct sync *sync, const char *name, struct error *err)
{
    char digest[65];
    int held = changes_find_held(sync->sandbox, name, digest, err);
    return held <= 0 ? held
                     : store_end_artifact(sync->workspace->tenant, sync->workspace->key, name,
                                          digest, err);
}

static int record_batch(void *context, struct error *err)
{
    const struct sync *sync = context;
    for (const struct entry *entry = sync->batch; entry < sync->batch + sync->count; entry++) {
        const struct artifact_row row = {.tenant = sync->workspace->tenant,
                                         .key = sync->workspace->key,
                                         .path = entry->name,
                                         .mode = entry->mode & (S_IFMT | ACCESSPERMS),
                                         .blob = entry->blob};
        if (entry->mode &&
            ((entry->is_withheld ? end_replaced(sync, entry->name, err)
                                 : store_put_artifact(&row, err)) < 0 ||
             changes_note_held(sync->sandbox, entry->name, entry->stamp,
                               entry->is_withheld ? "withheld" : entry->blob.digest, err) < 0))
            return -1;
    }
    return 0;
}

/* What was stored before a failure is recorded all the same. */
static int store_batch(struct sync *sync, struct error *err)
{
    struct error failure;
    auto_blob_batch struct blob_batch blobs = BLOB_BATCH(sync->workspace->tenant);
    blobs.refuses = has_withheld_contents;
    blobs.context = sync;
    int taken = take_files(sync, &blobs, &failure);
    if (blob_batch_commit(&blobs, err) < 0 || store_durably(record_batch, sync, err) < 0)
        return -1;
    sync->count = 0;
    if (taken < 0)
        *err = failure;
    return taken;
}

static int store_changed(struct sync *sync, struct error *err)
{
    const char *name;
    json_t *found;
    json_object_foreach (sync->changes.changed, name, found) {
        const struct finding finding = changes_read(found);
        if (finding.size > tools_settings->file_mb * (int64_t)MIB) {
            error_fill(err, ERROR_TOO_LARGE, "it is larger than %jd MiB (artifacts.file_mb)",
                       (intmax_t)tools_settings->file_mb);
            leave_out(sync, name, err);
            continue;
        }
        bool is_withheld = !S_ISDIR(finding.mode) &&
                           is_marked((struct note_name){sync->sandbox, NOTE_WITHHELD, name});
        sync->batch[sync->count++] =
            (struct entry){name, is_withheld || S_ISDIR(finding.mode) ? finding.mode : 0,
                           finding.stamp, .is_withheld = is_withheld};
        if (sync->count == BATCH && store_batch(sync, err) < 0)
            return -1;
    }
    return sync->count > 0 ? store_batch(sync, err) : 0;
}

static int record_gone(void *context, struct error *err)
{
    const struct sync *sync = context;
    const char *name;
    json_t *digest;
    json_object_foreach (sync->changes.gone, name, digest)
        if (store_end_artifact(sync->workspace->tenant, sync->workspace->key, name,
                               json_string_value(digest), err) < 0 ||
            store_set_note((struct note_name){sync->sandbox, NOTE_HELD, name}, NULL, err) < 0)
            return -1;
    return 0;
}

/* A running sandbox's files are not on disk, so a host that goes down can take some with it. Those
 * were not deleted, and come back. The note holds the host's boot, for as long as that could
 * happen. */
static int make_up_for_crash(struct sync *sync, struct error *err)
{
    const struct note_name note = {sync->sandbox, NOTE_STATE, "boot"};
    auto_buf struct buf then = BUF(KIB), now = BUF(KIB);
    int noted = store_get_note(note, &then, err);
    if (noted < 0 || file_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", &now, err) < 0)
        return -1;
    if (noted && text_equal(buf_str(&then), buf_str(&now)))
        return 0;

    /* A failure that would only repeat itself must not keep all else from being stored for good. */
    struct error failure;
    int restored =
        noted ? restore_lost(sync->workspace, &sync->changes, sync->caller, &failure) : 0;
    if ((restored == 0 || !restore_may_yet_work(&failure)) &&
        store_set_note(note, buf_str(&now), err) < 0)
        return -1;
    if (restored == 0)
        return 0;
    *err = failure;
    return error_wrap(err, "bringing back what was lost when the host went down");
}

void sync_note_stop(const struct workspace *workspace)
{
    struct error harmless;
    (void)store_set_note((struct note_name){sandbox_info(workspace->box)->id, NOTE_STATE, "boot"},
                         NULL, &harmless);
}

static int run(struct sync *sync, struct error *err)
{
    struct workspace *workspace = sync->workspace;
    bool afresh = !workspace->is_tracked;
    if (changes_gather(workspace->box, afresh, sync->caller, &sync->changes, err) < 0 ||
        (afresh && make_up_for_crash(sync, err) < 0) || store_changed(sync, err) < 0)
        return -1;

    if (json_object_size(sync->changes.gone) > 0 && store_durably(record_gone, sync, err) < 0)
        return -1;
    if (sync->left_out == 0)
        return 0;
    *err = sync->reason;
    return sync->left_out > 1 ? error_wrap(err, "%zu files, such as", sync->left_out) : -1;
}

int sync_workspace(struct workspace *workspace, int caller, struct error *err)
{
    if (!workspace->box || sandbox_status(workspace->box).state != SANDBOX_RUNNING ||
        mounts_have_folder(sandbox_info(workspace->box)->spec.mounts))
        return 0;
    auto_free struct sync *sync = malloc(sizeof *sync);
    if (!sync)
        return error_no_memory(err);
    sync->workspace = workspace;
    sync->sandbox = sandbox_info(workspace->box)->id;
    sync->caller = caller;
    sync->changes = (struct changes){json_object(), json_object()};
    sync->count = sync->left_out = 0;

    workspace->is_tracked = run(sync, err) >= 0;
    json_decref(sync->changes.changed);
    json_decref(sync->changes.gone);
    return workspace->is_tracked ? 0 : -1;
}

/* What the watch has seen comes first, since a survey tells only by stamps and would discard it. */
int sync_thoroughly(struct workspace *workspace, int caller, struct error *err)
{
    if (workspace->is_tracked)
        (void)sync_workspace(workspace, caller, err);
    workspace->is_tracked = false;
    return sync_workspace(workspace, caller, err);
}
