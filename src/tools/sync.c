#include "tools/sync.h"

#include "base/file.h"
#include "base/text.h"
#include "http/digest.h"
#include "sandbox/mount.h"
#include "store/artifacts.h"
#include "store/notes.h"
#include "store/sign.h"
#include "tools/changes.h"
#include "tools/restore.h"
#include "tools/settings.h"

#include <fcntl.h>
#include <sys/stat.h>

#define BATCH 200 /* files, whose names fit in one frame */
#define GONE_BATCH 2000
#define FILES_MAX 200000
#define UNSTORED_MAX 100 /* that are remembered, to spare the next sync a pass over the tree */
#define TIME_MAX_S 600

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
    struct wait wait;
    struct changes *changes;
    struct entry batch[BATCH];
    size_t count;
    bool is_counted;  /* the workspace's room, by this sync */
    json_t *left_out; /* a part of the changes: the first for the reason that follows */
    struct error reason;
};

static struct note_name mark_of(const char *sandbox, const char *digest,
                                struct store_signature *room)
{
    *room = store_sign("withheld", digest);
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
    struct store_signature room;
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
    struct store_signature room;
    return blob->size > 0 &&
           is_marked(mark_of(((const struct sync *)context)->sandbox, blob->digest, &room));
}

static void leave_out(struct sync *sync, const char *name, const struct error *reason)
{
    json_object_set_nocheck(sync->left_out, name, json_object_get(sync->changes->changed, name));
    if (json_object_size(sync->left_out) > 1)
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
    if (!S_ISREG(now.mode) && !S_ISLNK(now.mode))
        return 0; /* it has changed again, and will be reported again */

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
    auto_operation struct operation op = OPERATION(sync->workspace->box, "root", sync->wait);
    struct bulk_reading reading = bulk_begin_reading(&op, WORKSPACE_DATA);
    for (size_t i = 0; i < sync->count; i++)
        if (!sync->batch[i].mode)
            bulk_add_name(&reading, sync->batch[i].name);
    for (struct entry *entry = sync->batch; entry < sync->batch + sync->count; entry++) {
        blobs->reserved += store_artifact_cost(sync->workspace->key, entry->name);
        if (!entry->mode && take_file(sync, &reading, blobs, entry, err) < 0)
            return -1;
    }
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

static int record(struct sync *sync, const struct entry *entry, struct error *err)
{
    const struct artifact_row row = {.tenant = sync->workspace->tenant,
                                     .key = sync->workspace->key,
                                     .path = entry->name,
                                     .mode = entry->mode & (S_IFMT | ACCESSPERMS),
                                     .blob = entry->blob};
    if (entry->is_withheld ? end_replaced(sync, entry->name, err) >= 0
                           : store_put_artifact(&row, err) >= 0)
        return changes_note_held(sync->sandbox, entry->name, entry->stamp,
                                 entry->is_withheld ? "withheld" : entry->blob.digest, err);
    /* A full disk has the same kind, but may have cost the whole transaction. */
    if (err->kind != ERROR_NO_SPACE ||
        blobs_check_room(row.tenant, store_artifact_cost(row.key, row.path), err) >= 0)
        return -1;
    leave_out(sync, entry->name, err);
    return 0;
}

static int record_batch(void *context, struct error *err)
{
    struct sync *sync = context;
    for (size_t i = 0; i < sync->count; i++)
        if (sync->batch[i].mode && record(sync, &sync->batch[i], err) < 0)
            return -1;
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

/* The files are counted only when the room that was last found has been used up. */
static int admit_new(struct sync *sync, struct error *err)
{
    struct workspace *workspace = sync->workspace;
    if (workspace->room <= 0 && !sync->is_counted) {
        int held = store_count_notes(sync->sandbox, NOTE_HELD, err);
        if (held < 0)
            return -1;
        workspace->room = FILES_MAX - held - (int64_t)sync->count +
                          (int64_t)json_object_size(sync->changes->gone);
        sync->is_counted = true;
    }
    return workspace->room-- > 0
               ? 0
               : error_set(err, ERROR_TOO_LARGE,
                           "there are more than %d files: move some out of " WORKSPACE_DATA,
                           FILES_MAX);
}

/* Fails for one that is not worth reading. */
static int admit(struct sync *sync, const json_t *found, struct error *err)
{
    const struct finding finding = changes_read(found);
    if (finding.size > tools_settings->file_mb * (int64_t)MIB && !S_ISDIR(finding.mode))
        return error_set(err, ERROR_TOO_LARGE, "it is larger than %jd MiB (artifacts.file_mb)",
                         (intmax_t)tools_settings->file_mb);
    if (S_ISREG(finding.mode) && blobs_check_hope(sync->workspace->tenant, finding.size, err) < 0)
        return -1;
    return changes_is_new(found) ? admit_new(sync, err) : 0;
}

static int store_changed(struct sync *sync, struct error *err)
{
    const char *name;
    json_t *found;
    json_object_foreach (sync->changes->changed, name, found) {
        const struct finding finding = changes_read(found);
        if (admit(sync, found, err) < 0) {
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

/* Takes them out of the changes. */
static int record_some_gone(void *context, struct error *err)
{
    const struct sync *sync = context;
    json_t *gone = sync->changes->gone;
    for (int i = 0; i < GONE_BATCH && json_object_size(gone) > 0; i++) {
        const char *name = json_object_iter_key(json_object_iter(gone));
        if (store_end_artifact(sync->workspace->tenant, sync->workspace->key, name,
                               json_string_value(json_object_get(gone, name)), err) < 0 ||
            store_set_note((struct note_name){sync->sandbox, NOTE_HELD, name}, NULL, err) < 0)
            return -1;
        json_object_del(gone, name);
    }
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
        noted ? restore_lost(sync->workspace, sync->changes, sync->wait.caller, &failure) : 0;
    if ((restored == 0 || !restore_may_yet_work(&failure)) &&
        store_set_note(note, buf_str(&now), err) < 0)
        return -1;
    if (restored == 0)
        return 0;
    *err = failure;
    return error_wrap(err, "bringing back what was lost when the host went down");
}

void sync_note_stop(struct workspace *workspace)
{
    struct error harmless;
    json_decref(TAKE(workspace->unstored));
    (void)store_set_note((struct note_name){sandbox_info(workspace->box)->id, NOTE_STATE, "boot"},
                         NULL, &harmless);
}

static int run(struct sync *sync, struct error *err)
{
    struct workspace *workspace = sync->workspace;
    json_auto_t *earlier = TAKE(workspace->unstored);
    if (changes_gather(workspace->box, earlier, sync->wait, sync->changes, err) < 0 ||
        (!earlier && make_up_for_crash(sync, err) < 0) || store_changed(sync, err) < 0)
        return -1;
    while (json_object_size(sync->changes->gone) > 0)
        if (store_durably(record_some_gone, sync, err) < 0)
            return -1;

    size_t count = json_object_size(sync->left_out);
    workspace->unstored = count <= UNSTORED_MAX ? json_incref(sync->left_out) : NULL;
    if (count == 0)
        return 0;
    *err = sync->reason;
    return count > 1 ? error_wrap(err, "%zu files, such as", count) : -1;
}

struct wait sync_wait(int caller)
{
    int64_t time_s = caller < 0 ? MIN(TIME_MAX_S, tools_settings->background_s) : TIME_MAX_S;
    return (struct wait){clock_steady_ms() + time_s * 1000, caller};
}

int sync_workspace(struct workspace *workspace, struct wait wait, struct error *err)
{
    if (!workspace->box || sandbox_status(workspace->box).state != SANDBOX_RUNNING ||
        mounts_have_folder(sandbox_info(workspace->box)->spec.mounts))
        return 0;
    int ready = roster_check_ready(workspace, err);
    if (ready <= 0)
        return ready;

    auto_changes struct changes changes = {0};
    json_auto_t *left_out = json_object();
    auto_free struct sync *sync = calloc(1, sizeof *sync);
    if (!sync || !left_out)
        return error_no_memory(err);
    sync->workspace = workspace;
    sync->sandbox = sandbox_info(workspace->box)->id;
    sync->wait = wait;
    sync->changes = &changes;
    sync->left_out = left_out;
    return run(sync, err);
}

/* What the watch has seen comes first, since a survey tells only by stamps and would discard it. */
int sync_thoroughly(struct workspace *workspace, struct wait wait, struct error *err)
{
    if (workspace->unstored)
        (void)sync_workspace(workspace, wait, err);
    json_decref(TAKE(workspace->unstored));
    return sync_workspace(workspace, wait, err);
}
