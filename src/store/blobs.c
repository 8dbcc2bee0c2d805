#include "store/blobs.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/lock.h"
#include "base/ration.h"
#include "base/text.h"
#include "http/digest.h"
#include "store/objects.h"
#include "store/sql.h"

#include <sys/stat.h>

#define HELD_MAX MIB   /* in memory */
#define SYNCED_ALONE 8 /* of a batch; the rest are synced as one */

#define UNREFERENCED_BY(table)                                                                     \
    "NOT EXISTS (SELECT 1 FROM " table " WHERE tenant = blobs.tenant AND digest = blobs.digest) "
#define UNREFERENCED UNREFERENCED_BY("artifacts") "AND " UNREFERENCED_BY("skills")

struct addition {
    struct object object;
    struct blob blob;
};

static int64_t quota_bytes;
static struct ration drafts = {
    .for_all = INT64_MAX,
    .none_yours = "this tenant is storing too much at once: try again shortly",
};

/* Nothing is being stored yet, so what a crash left need not wait out its grace, taking up quota.
 * But the last server's upload may still be on its way to S3, and arrive after the deletion. */
static int condemn_leftovers(void *unused, struct error *err)
{
    return sql_run(err,
                   "UPDATE blobs SET digest = NULL, size = 0, used_ms = 0 "
                   "WHERE used_ms AND NOT (is_remote AND digest IS NULL) AND " UNREFERENCED,
                   "");
}

int blobs_prepare(int64_t tenant_quota_mb, bool use_s3, struct error *err)
{
    quota_bytes = tenant_quota_mb * (int64_t)MIB;
    drafts.for_one = MAX(quota_bytes, (int64_t)(1024 * MIB));
    (void)sql_durably(condemn_leftovers, NULL, &(struct error){0}); /* or else they go later */
    return objects_prepare(use_s3, err);
}

void blob_batch_free(struct blob_batch *batch)
{
    buf_free(&batch->added);
}

static int quota_is_full(struct error *err)
{
    return error_set(err, ERROR_NO_SPACE,
                     "the quota of %jd MiB for artifacts and their earlier versions is full "
                     "(artifacts.quota_mb): free some with `hutch artifact rm --purge`",
                     (intmax_t)(quota_bytes / (int64_t)MIB));
}

int blobs_check_room(int64_t tenant, int64_t bytes, struct error *err)
{
    auto_rows struct rows rows =
        sql_query("SELECT 1 FROM tenants WHERE id = ? AND stored_bytes > ?", "ii", tenant,
                  quota_bytes - bytes);
    int over = sql_step(&rows, err);
    return over > 0 ? quota_is_full(err) : over;
}

int blobs_check_hope(int64_t tenant, int64_t size, struct error *err)
{
    auto_rows struct rows rows =
        sql_query("SELECT 1 FROM blobs WHERE tenant = ? AND size = ?", "ii", tenant, size);
    int may_be_known = sql_step(&rows, err);
    return may_be_known ? may_be_known : blobs_check_room(tenant, size, err);
}

/* The disk must have room for all the drafts that are being filled, and not just for each. */
static int open_draft(struct share *share, int64_t size, struct error *err)
{
    if (share_resize(share, MIN(size, drafts.for_one), err) < 0)
        return -1;
    HOLD(&drafts.lock);
    return object_open_draft(drafts.total, err);
}

/* Leaves the contents in `held` if they are small, and else in `draft`. */
static int take_in(struct source *contents, int64_t max_size, struct buf *held, int *draft,
                   struct share *space, struct blob *blob, struct error *err)
{
    auto_hasher struct hasher hasher = {0};
    if (hasher_begin(&hasher, err) < 0)
        return -1;

    struct span piece;
    int more;
    for (blob->size = 0; (more = source_read(contents, &piece, err)) > 0;) {
        hasher_add(&hasher, piece.bytes, piece.len);
        if ((blob->size += (int64_t)piece.len) > max_size)
            return error_set(err, ERROR_TOO_LARGE, "it is larger than %jd bytes",
                             (intmax_t)max_size);
        if (blob->size <= (int64_t)HELD_MAX) {
            buf_add(held, piece.bytes, piece.len);
            continue;
        }
        if (*draft < 0 && (*draft = open_draft(space, max_size, err)) < 0)
            return -1;
        if (file_write_all(*draft, held->data, held->len) < 0 ||
            file_write_all(*draft, piece.bytes, piece.len) < 0)
            return error_system(err, "writing its contents");
        held->len = 0;
    }

    memcpy(blob->digest, hasher_end(&hasher).hex, sizeof blob->digest);
    return more < 0 ? -1 : buf_check(held, "its contents", err);
}

static size_t count_added(const struct blob_batch *batch)
{
    return batch->added.len / sizeof(struct addition);
}

/* Returns 1 if it is stored already, and then keeps it from being collected for a while. */
static int is_known(const struct blob_batch *batch, const struct blob *blob, struct error *err)
{
    const struct addition *added = (const struct addition *)batch->added.data;
    for (size_t i = 0; i < count_added(batch); i++)
        if (text_equal(added[i].blob.digest, blob->digest))
            return 1;
    return sql_run(err, "UPDATE blobs SET used_ms = ? WHERE tenant = ? AND digest = ?", "iit",
                   clock_now_ms(), batch->tenant, blob->digest);
}

/* A row with no size is what remains to be collected, if there is anything. */
static void abandon(const struct object *object)
{
    struct error ignored;
    (void)sql_run(&ignored, "UPDATE blobs SET size = 0, used_ms = 0 WHERE object = ?", "t",
                  object->name);
}

static int store_new(struct blob_batch *batch, const struct blob *blob, int draft,
                     struct error *err)
{
    const struct addition addition = {object_new(), *blob};
    int noted =
        sql_run(err,
                "INSERT INTO blobs (object, is_remote, tenant, size, used_ms) "
                "SELECT ?1, ?2, id, ?4, ?5 FROM tenants WHERE id = ?3 AND stored_bytes + ?4 <= ?6",
                "tbiiii", addition.object.name, addition.object.is_remote, batch->tenant,
                blob->size, clock_now_ms(), quota_bytes - batch->reserved);
    if (noted <= 0)
        return noted ? -1 : quota_is_full(err);
    if (object_store(&addition.object, draft, blob->size, blob->digest,
                     count_added(batch) < SYNCED_ALONE, err) < 0) {
        abandon(&addition.object);
        return -1;
    }
    buf_add(&batch->added, &addition, sizeof addition);
    return buf_check(&batch->added, "the batch", err);
}

int blob_add(struct blob_batch *batch, struct source *contents, int64_t max_size, struct blob *blob,
             struct error *err)
{
    auto_buf struct buf held = BUF(HELD_MAX);
    auto_fd int draft = -1;
    auto_share struct share space = {&drafts, batch->tenant, 0};
    if (take_in(contents, max_size, &held, &draft, &space, blob, err) < 0)
        return -1;
    if (batch->refuses && batch->refuses(blob, batch->context))
        return 0;
    int known = is_known(batch, blob, err);
    if (known != 0)
        return known;

    if (draft < 0 && (draft = object_open_draft(blob->size, err)) < 0)
        return -1;
    if (file_write_all(draft, held.data, held.len) < 0)
        return error_system(err, "writing its contents");
    return store_new(batch, blob, draft, err) < 0 ? -1 : 1;
}

/* Where another has stored the same meanwhile, ours gets no digest. */
static int name_all(void *argument, struct error *err)
{
    const struct blob_batch *batch = argument;
    const struct addition *added = (const struct addition *)batch->added.data;
    for (size_t i = 0; i < count_added(batch); i++) {
        int named = sql_run(
            err, "UPDATE OR IGNORE blobs SET digest = ?, used_ms = ? WHERE object = ? AND used_ms",
            "tit", added[i].blob.digest, clock_now_ms(), added[i].object.name);
        if (named < 0)
            return -1;
        if (named == 0)
            abandon(&added[i].object);
    }
    return 0;
}

int blob_batch_commit(struct blob_batch *batch, struct error *err)
{
    if ((count_added(batch) > SYNCED_ALONE && objects_sync(err) < 0) ||
        (count_added(batch) > 0 && sql_together(name_all, batch, err) < 0))
        return -1;
    buf_clear(&batch->added);
    return 0;
}

/* The row has an object's name, whether it is remote, and its size. */
static int read_object(struct rows rows, struct object *object, int64_t *size, struct error *err)
{
    int found = sql_step(&rows, err);
    if (found > 0) {
        text_format(object->name, sizeof object->name, "%s", sql_text(&rows, 0));
        object->is_remote = sql_int(&rows, 1);
        *size = sql_int(&rows, 2);
    }
    sql_finish(&rows);
    return found;
}

int blob_open(int64_t tenant, const char *digest, struct error *err)
{
    struct object object;
    struct stat status;
    int64_t size;
    int found = read_object(
        sql_query("SELECT object, is_remote, size FROM blobs WHERE tenant = ? AND digest = ?", "it",
                  tenant, digest),
        &object, &size, err);
    if (found <= 0)
        return found ? -1 : error_set(err, ERROR_NOT_FOUND, "its contents are no longer kept");
    auto_fd int fd = object_open(&object, size, err);
    if (fd >= 0 && (fstat(fd, &status) < 0 || status.st_size != size))
        return error_set(err, ERROR_INTERNAL, "its stored contents are damaged");
    return fd_take(&fd);
}

/* One that has no digest may still be being stored. */
static int condemn(void *argument, struct error *err)
{
    const int64_t *tenant_and_age = argument;
    return sql_run(
        err,
        "UPDATE blobs SET digest = NULL, size = 0, used_ms = 0 WHERE ?1 IN (0, tenant) AND used_ms "
        "AND used_ms <= ?2 - iif(digest IS NULL, ?3, ?4) AND " UNREFERENCED,
        "iiii", tenant_and_age[0], clock_now_ms(), (int64_t)BLOB_GRACE_MS, tenant_and_age[1]);
}

/* No object goes until it is on disk that nothing can come to refer to it. */
int blobs_collect(int64_t tenant, int64_t unused_ms, struct error *err)
{
    if (sql_durably(condemn, (int64_t[]){tenant, unused_ms}, err) < 0)
        return -1;
    for (;;) {
        struct object object;
        int found = read_object(
            sql_query("SELECT object, is_remote, size FROM blobs "
                      "WHERE used_ms = 0 AND ?1 IN (0, tenant) ORDER BY is_remote LIMIT 1",
                      "i", tenant),
            &object, &(int64_t){0}, err);
        if (found <= 0)
            return found;
        if (objects_are_held()) /* by a backup that may have begun before this was condemned */
            return 0;
        if (object_delete(&object, err) < 0 ||
            sql_run(err, "DELETE FROM blobs WHERE object = ?", "t", object.name) < 0)
            return -1;
    }
}
