#include "warden/stage.h"

#include <sys/file.h>

#include "base/file.h"
#include "base/log.h"
#include "warden/disk.h"
#include "warden/freezer.h"
#include "warden/pool.h"

#define BUSY_TIMEOUT_MS 120000
#define RETRY_MS 10

/* A sandbox that can write to the disk. Its record is locked, so no server pauses or resumes it. */
struct writer {
    char id[WARDEN_NAME_MAX + 1];
    int lock;
    bool is_frozen_by_us;
};

static struct writer *writer_at(const struct buf *writers, size_t index)
{
    return index < writers->len / sizeof(struct writer) ? (struct writer *)writers->data + index
                                                        : NULL;
}

static void let_go(struct buf *writers)
{
    for (size_t i = 0; writer_at(writers, i); i++)
        fd_close(&writer_at(writers, i)->lock);
    buf_free(writers);
}

/* Returns 1 if a worker of the server's is busy with it. That may be waiting for the disk's lock,
 * so it must not be waited for. */
static int enlist(const struct warden *warden, const char *id, const char *disk,
                  struct buf *writers, struct error *err)
{
    auto_record struct record record;
    if (record_open(warden, id, O_NONBLOCK, &record, err) < 0)
        return err->kind == ERROR_NOT_FOUND ? 0 : -1;
    if (!text_equal(id, disk) && !strstr(record.volumes, SHORT_PATH("%s ", disk)))
        return 0;
    if (flock(record.fd, LOCK_EX | LOCK_NB) < 0)
        return 1;

    struct writer writer = {.lock = record.fd};
    text_format(writer.id, sizeof writer.id, "%s", id);
    buf_add(writers, &writer, sizeof writer);
    if (buf_check(writers, "the list of sandboxes", err) < 0)
        return -1;
    fd_take(&record.fd);
    return 0;
}

/* A disk with a record is that sandbox's alone. One without may be a volume. */
static int enlist_all(const struct warden *warden, const char *disk, struct buf *writers,
                      struct error *err)
{
    int result = enlist(warden, disk, disk, writers, err);
    if (result != 0 || writers->len > 0)
        return result;
    auto_dir DIR *records = opendir("records");
    if (!records)
        return error_system(err, "listing sandboxes");
    for (const char *id; result == 0 && (id = file_next_name(records));)
        result = warden_name_valid(id) ? enlist(warden, id, disk, writers, err) : 0;
    return result;
}

static int set_frozen(const struct warden *warden, struct writer *writer, bool frozen,
                      struct error *err)
{
    auto_record struct record record;
    auto_fd int guest = record_open(warden, writer->id, O_NONBLOCK, &record, err) < 0
                            ? -1
                            : record_open_guest(&record, err);
    if (guest < 0)
        return err->kind == ERROR_NOT_FOUND ? 0 : -1;
    if (!frozen)
        return freezer_thaw(&record, err);
    if (freezer_is_frozen(&record))
        return 0;
    writer->is_frozen_by_us = true;
    return freezer_freeze(&record, err) < 0 ? error_wrap(err, "sandbox %s", writer->id) : 0;
}

/* Returns 1 to be tried again. With the disk locked no sandbox can begin to write to it, and each
 * that has begun has a record. */
static int try_copy(const struct warden *warden, const char *id, struct error *err)
{
    AUTO(let_go) struct buf writers = BUF(16 * MIB);
    auto_fd int lock = disk_lock(id, LOCK_SH, err);
    int result = lock < 0 ? -1 : enlist_all(warden, id, &writers, err);

    struct writer *writer;
    for (size_t i = 0; result == 0 && (writer = writer_at(&writers, i)); i++)
        result = set_frozen(warden, writer, true, err);
    if (result == 0)
        result = disk_copy(warden, id, SHORT_PATH("%s" WARDEN_STAGED, id), err);
    if (result < 0 && err->kind != ERROR_NO_SPACE)
        err->kind = ERROR_INVALID;

    struct error stuck;
    for (size_t i = 0; (writer = writer_at(&writers, i)); i++)
        if (writer->is_frozen_by_us && set_frozen(warden, writer, false, &stuck) < 0)
            result =
                error_set(err, ERROR_INTERNAL, "thawing sandbox %s: %s", writer->id, stuck.message);
    return result;
}

/* A snapshot takes next to no room, and a full pool is no reason to go without a backup. */
static int check_room(const struct warden *warden, const char *id, struct error *err)
{
    int64_t bytes;
    if (warden->driver == STORAGE_BTRFS)
        return 0;
    if (disk_measure(warden, id, &bytes, err) < 0)
        return -1;
    if (bytes == INT64_MAX)
        return error_set(err, ERROR_INVALID, "its folders are nested too deep to measure");
    struct warden with_copy = *warden;
    with_copy.reserve_mb += bytes / (int64_t)MIB;
    return pool_check_room(&with_copy, err) < 0 ? error_wrap(err, "making room for a copy") : 0;
}

/* cp does not say whether it ran out of room, which is no fault of this disk's. */
static int give_up(const struct warden *warden, const char *id, struct error *err)
{
    struct error worse;
    if (err->kind == ERROR_INVALID &&
        ((warden->driver != STORAGE_BTRFS && pool_check_room(warden, &worse) < 0) ||
         disk_remove(warden, SHORT_PATH("%s" WARDEN_STAGED, id), &worse) < 0))
        *err = worse;
    return -1;
}

int stage_disk(const struct warden *warden, const char *id, struct error *err)
{
    if (check_room(warden, id, err) < 0)
        return -1;
    for (int64_t deadline = clock_steady_ms() + BUSY_TIMEOUT_MS; clock_steady_ms() < deadline;
         clock_sleep_ms(RETRY_MS)) {
        int result = try_copy(warden, id, err);
        if (result <= 0)
            return result < 0 ? give_up(warden, id, err) : 0;
    }
    return error_set(err, ERROR_INVALID, "the server is too busy with it: try again");
}

void stage_sweep(const struct warden *warden)
{
    auto_dir DIR *disks = opendir("disks");
    for (const char *name; disks && (name = file_next_name(disks));) {
        struct error err;
        const char *suffix = strchr(name, '.');
        if (suffix && text_equal(suffix, WARDEN_STAGED) && disk_remove(warden, name, &err) < 0)
            log_warning("removing a backup's copy: %s", err.message);
    }
}

void stage_sweep_abandoned(const struct warden *warden)
{
    auto_fd int lock = open(WARDEN_BACKUP_LOCK, O_RDONLY | O_CLOEXEC);
    if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0)
        stage_sweep(warden);
}

void stage_note_volumes(struct record *record, const struct shares *shares)
{
    for (size_t i = 0; i < shares->count; i++) {
        size_t len = strlen(record->volumes);
        if (shares->items[i].volume)
            text_format(record->volumes + len, sizeof record->volumes - len, "%s ",
                        shares->items[i].volume);
    }
}

/* A row is deleted before its disk, and a backup copies the database after taking the hold. So it
 * needs no disk whose removal has got past here, and the lock need not be kept. */
int stage_await_hold(const struct record *record, struct error *err)
{
    auto_fd int hold = open(WARDEN_BACKUP_HOLD, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (hold >= 0 && flock(hold, LOCK_SH | LOCK_NB) == 0)
        return 0;
    (void)flock(record->fd, LOCK_UN);
    if (hold < 0 || flock(hold, LOCK_SH) < 0)
        return error_system(err, "waiting for a backup");
    fd_close(&hold);
    (void)flock(record->fd, LOCK_EX);
    return 0;
}
