/* A record is a file of frames, each holding all that is known so far; the last whole one counts.
 * It outlives upgrades, so the tags never change. It is not synced, since a reboot voids it. */
#include "warden/record.h"

#include <sys/file.h>
#include <sys/pidfd.h>

#include "base/file.h"

enum {
    NOTE = 16
};

enum {
    NOTE_INSTANCE = 16,
    NOTE_BOOT_ID,
    NOTE_UNIFIED,
    NOTE_CGROUP,
    NOTE_FIRST_ID,
    NOTE_PID,
    NOTE_START_TIME,
    NOTE_DISK_MB,
    NOTE_VOLUMES,
};

static bool note_says(const struct frame *note, int tag, const char *expected)
{
    const char *value = frame_str(note, tag);
    return value && text_equal(value, expected);
}

static void read_note(const struct warden *warden, const struct frame *note, struct record *record)
{
    if (!note_says(note, NOTE_INSTANCE, warden->instance) ||
        !note_says(note, NOTE_BOOT_ID, warden->boot_id))
        return;

    record->current = true;
    record->cgroups.unified = frame_int(note, NOTE_UNIFIED, false);
    size_t count = 0;
    frame_foreach (note, NOTE_CGROUP, path)
        if (count < CONTROLLER_COUNT)
            text_format(record->cgroups.paths[count++], sizeof record->cgroups.paths[0], "%s",
                        path.value);
    record->first_id = (uid_t)frame_int(note, NOTE_FIRST_ID, 0);
    record->disk_mb = frame_int(note, NOTE_DISK_MB, 0);
    record->pid = (pid_t)frame_int(note, NOTE_PID, 0);
    record->start_time = frame_int(note, NOTE_START_TIME, 0);
    const char *volumes = frame_str(note, NOTE_VOLUMES);
    text_format(record->volumes, sizeof record->volumes, "%s", volumes ? volumes : "");
}

int record_open(const struct warden *warden, const char *id, int flags, struct record *record,
                struct error *err)
{
    *record = (struct record){.id = id};
    record->fd = open(SHORT_PATH("records/%s", id), flags | O_WRONLY | O_APPEND | O_CLOEXEC, 0600);
    if (record->fd < 0 || (!(flags & O_NONBLOCK) && flock(record->fd, LOCK_EX) < 0))
        return error_path(err, "opening the record of sandbox %s", id);
    if (flags & O_EXCL)
        return 0;

    auto_buf struct buf notes = BUF(16 * MIB);
    if (file_read(AT_FDCWD, SHORT_PATH("records/%s", id), &notes, err) < 0)
        return -1;
    struct frame note;
    for (size_t at = 0; frame_parse(buf_str(&notes) + at, notes.len - at, &note, err) > 0;) {
        read_note(warden, &note, record);
        at += FRAME_HEADER + note.len;
    }
    return 0;
}

void record_close(struct record *record)
{
    fd_close(&record->fd);
}

int record_save(const struct warden *warden, struct record *record, struct error *err)
{
    record->current = true;
    auto_buf struct buf out = BUF(FRAME_MAX);
    struct frame_writer note = frame_begin(&out, NOTE);
    frame_put_str(note, NOTE_INSTANCE, warden->instance);
    frame_put_str(note, NOTE_BOOT_ID, warden->boot_id);
    frame_put_int(note, NOTE_UNIFIED, record->cgroups.unified);
    for (size_t i = 0; i < CONTROLLER_COUNT; i++)
        frame_put_str(note, NOTE_CGROUP, record->cgroups.paths[i]);
    frame_put_int(note, NOTE_FIRST_ID, record->first_id);
    frame_put_int(note, NOTE_DISK_MB, record->disk_mb);
    frame_put_int(note, NOTE_PID, record->pid);
    frame_put_int(note, NOTE_START_TIME, record->start_time);
    frame_put_str(note, NOTE_VOLUMES, record->volumes);

    if (buf_check(&out, "the record", err) < 0)
        return -1;
    if (file_write_all(record->fd, out.data, out.len) < 0)
        return error_path(err, "writing the record of sandbox %s", record->id);
    return 0;
}

/* With the boot id, this tells a process from any later one that gets its pid. */
static int read_start_time(pid_t pid, int64_t *start_time, struct error *err)
{
    auto_buf struct buf stat = BUF(4 * KIB);
    if (file_read(AT_FDCWD, SHORT_PATH("/proc/%d/stat", pid), &stat, err) < 0)
        return -1;

    /* It is the 22nd field. The second, the name, may hold spaces and ends at the last ')'. */
    char *rest = stat.data ? strrchr(stat.data, ')') : NULL;
    const char *field = NULL;
    for (int number = 2; number <= 22; number++)
        field = strsep(&rest, " ");
    if (!field || !text_to_int(field, 0, INT64_MAX, start_time))
        return error_set(err, ERROR_INTERNAL, "/proc/%d/stat has no start time", pid);
    return 0;
}

int record_save_guest(const struct warden *warden, struct record *record, pid_t pid,
                      struct error *err)
{
    record->pid = pid;
    return read_start_time(pid, &record->start_time, err) < 0 ? -1
                                                              : record_save(warden, record, err);
}

int record_delete(const struct record *record, struct error *err)
{
    if (unlink(SHORT_PATH("records/%s", record->id)) < 0 && errno != ENOENT)
        return error_system(err, "removing the record of sandbox %s", record->id);
    return 0;
}

int record_open_guest(const struct record *record, struct error *err)
{
    /* Only a definite "no such process" may count as gone: the sandbox's disk goes next. */
    auto_fd int pidfd = record->pid > 0 ? pidfd_open(record->pid, 0) : -1;
    if (pidfd < 0 && record->pid > 0 && errno != ESRCH && errno != EINVAL && errno != ENOENT)
        return error_system(err, "looking for the guest of sandbox %s", record->id);

    if (pidfd >= 0) {
        int64_t start_time = 0;
        int result = read_start_time(record->pid, &start_time, err);
        bool exited = io_ready(pidfd, POLLIN);
        if (result < 0 && !exited)
            return -1;
        if (!exited && start_time == record->start_time)
            return fd_take(&pidfd);
    }
    return error_set(err, ERROR_NOT_FOUND, "sandbox %s is not running", record->id);
}
