#include "guest/transfer.h"

#include <linux/magic.h>
#include <sys/sendfile.h>
#include <sys/vfs.h>

#include "guest/entry.h"

/* Opening a pipe or a terminal must not block, or have any other effect. */
#define HARMLESSLY (O_NONBLOCK | O_NOCTTY)

static int check_regular(int fd, const struct path *path, struct stat *status, struct error *err)
{
    if (fstat(fd, status) < 0)
        return error_system(err, "examining %s", path->text);
    if (!S_ISREG(status->st_mode))
        return error_set(err, ERROR_INVALID, "%s is %s", path->text,
                         S_ISDIR(status->st_mode) ? "a directory" : "not a regular file");
    return 0;
}

/* The kernel's files have sizes that bear no relation to what they hold. */
static bool size_is_true(int fd)
{
    struct statfs filesystem;
    return fstatfs(fd, &filesystem) == 0 && filesystem.f_type != PROC_SUPER_MAGIC &&
           filesystem.f_type != SYSFS_MAGIC;
}

/* Sends `length` bytes or, given -1, all that there are. */
static int send_copies(struct job *job, int fd, int64_t length, struct error *err)
{
    static char bytes[FRAME_CHUNK];
    for (int64_t left = length < 0 ? INT64_MAX : length; left > 0;) {
        ssize_t len = read(fd, bytes, (size_t)MIN(left, (int64_t)sizeof bytes));
        if (len < 0)
            return error_path(err, "reading %s", job->path.text);
        if (len == 0)
            return length < 0
                       ? 0
                       : error_set(err, ERROR_INTERNAL, "%s shrank as it was read", job->path.text);
        frame_put(frame_begin(&job->gateway->out, FRAME_DATA), FIELD_BYTES, bytes, (size_t)len);
        if (job_send_some(job, err) < 0)
            return -1;
        left -= len;
    }
    return 0;
}

static int send_from_pipe(struct channel *gateway, int pipe, size_t len, struct error *err)
{
    frame_announce_data(&gateway->out, len);
    if (channel_flush(gateway, WAIT_FOREVER, err) < 0)
        return -1;
    for (ssize_t sent; len > 0 && (sent = splice(pipe, NULL, gateway->fd, NULL, len, 0)) > 0;)
        len -= (size_t)sent;

    /* What the socket would not take that way goes the usual one. */
    char *room = buf_reserve(&gateway->out, len);
    if (!room || (len > 0 && read(pipe, room, len) != (ssize_t)len)) {
        channel_close(gateway); /* in mid-frame, an error would pass for the file's bytes */
        return error_no_memory(err);
    }
    buf_commit(&gateway->out, len);
    buf_add(&gateway->out, "", 1);
    return 0;
}

/* Hands the socket the file's own pages, and returns how many bytes that sent. It leaves any
 * trouble with the file for a plain read to find. A frame starts with its length, which sendfile
 * would tell too late: hence the pipe. */
static int64_t lend_pages(struct channel *gateway, int fd, int64_t length, struct error *err)
{
    int ends[2];
    if (length <= 0 || pipe(ends) < 0)
        return 0;
    auto_fd int outlet = ends[0];
    auto_fd int inlet = ends[1];
    (void)fcntl(inlet, F_SETPIPE_SZ, FRAME_CHUNK);
    channel_widen(gateway);

    int64_t sent = 0;
    for (ssize_t len; sent < length; sent += len) {
        len = splice(fd, NULL, inlet, NULL, MIN((size_t)(length - sent), FRAME_CHUNK), 0);
        if (len <= 0)
            break;
        if (send_from_pipe(gateway, outlet, (size_t)len, err) < 0)
            return -1;
    }
    return sent;
}

/* Truncating a file can zero pages that are still in the socket. So more than that holds is copied
 * at the end, and the last read, which would find the file short, comes after they have left it. */
static int send_contents(struct job *job, int fd, int64_t length, struct error *err)
{
    int64_t lent = lend_pages(job->gateway, fd, length - (int64_t)(2 * CHANNEL_WINDOW), err);
    return lent < 0 ? -1 : send_copies(job, fd, length - lent, err);
}

int transfer_read(struct job *job, struct error *err)
{
    struct stat status;
    auto_fd int fd = path_open(AT_FDCWD, job->path.text, O_RDONLY | HARMLESSLY);
    if (fd < 0)
        return error_path(err, "opening %s", job->path.text);
    if (check_regular(fd, &job->path, &status, err) < 0)
        return -1;

    struct frame_writer content = frame_begin(&job->gateway->out, GUEST_CONTENT);
    frame_put_int(content, GUEST_SIZE, status.st_size);
    frame_put_int(content, GUEST_MODIFIED_MS, entry_modified_ms(&status));
    if (!size_is_true(fd))
        return send_copies(job, fd, -1, err);

    int64_t offset = frame_int(job->request, GUEST_OFFSET, 0);
    offset = offset < 0 ? MAX(status.st_size + offset, 0) : MIN(offset, status.st_size);
    int64_t length = MIN(frame_int(job->request, GUEST_LENGTH, INT64_MAX), status.st_size - offset);
    frame_put_int(content, GUEST_OFFSET, offset);
    frame_put_int(content, GUEST_LENGTH, length);
    if (lseek(fd, offset, SEEK_SET) < 0)
        return error_path(err, "reading %s", job->path.text);
    return send_contents(job, fd, length, err);
}

int transfer_receive(struct job *job, int fd, struct error *err)
{
    for (struct frame frame; channel_receive(job->gateway, &frame, WAIT_FOREVER, err) == 0;) {
        if (frame.type != FRAME_DATA)
            return 0;
        struct field bytes = frame_bytes(&frame, FIELD_BYTES);
        if (file_write_all(fd, bytes.value, bytes.len) < 0)
            return error_path(err, "writing %s", job->path.text);
    }
    return -1;
}

/* Returns a nameless file that holds the whole upload. Overlays have O_TMPFILE only since 6.10. */
static int receive_aside(struct job *job, struct error *err)
{
    char name[] = "/.upload-XXXXXX";
    auto_fd int fd = mkstemp(name);
    if (fd < 0 || unlink(name) < 0)
        return error_path(err, "writing %s", job->path.text);
    return transfer_receive(job, fd, err) < 0 ? -1 : fd_take(&fd);
}

static int copy_contents(int from, int to, const struct path *path, struct error *err)
{
    off_t at = 0;
    ssize_t len;
    while ((len = copy_file_range(from, &at, to, NULL, INT32_MAX, 0)) > 0)
        continue;
    if (len < 0) /* they are on different file systems, or the sandbox may not clone */
        while ((len = sendfile(to, from, &at, INT32_MAX)) > 0)
            continue;
    return len < 0 ? error_path(err, "writing %s", path->text) : 0;
}

static int fill(struct job *job, int fd, const struct frame *request, struct error *err)
{
    struct stat status;
    if (check_regular(fd, &job->path, &status, err) < 0)
        return -1;

    /* An upload that may yet break off must not cost the old contents. */
    auto_fd int aside = -1;
    if (status.st_size > 0 && frame_int(request, GUEST_LENGTH, -1) < 0 &&
        (aside = receive_aside(job, err)) < 0)
        return -1;

    if ((status.st_size > 0 && ftruncate(fd, 0) < 0) ||
        (!account_is_fixed() && fchown(fd, job->account.uid, job->account.gid) < 0))
        return error_path(err, "writing %s", job->path.text);
    if (entry_set_metadata(fd, request, err) < 0)
        return error_wrap(err, "writing %s", job->path.text);
    return aside < 0 ? transfer_receive(job, fd, err) : copy_contents(aside, fd, &job->path, err);
}

/* The file is written in place, because clients count on the events that watchers then see. */
int transfer_write(struct job *job, struct error *err)
{
    auto_buf struct buf fields = BUF(FRAME_MAX);
    buf_add(&fields, job->request->fields, job->request->len);
    const struct frame request = {GUEST_WRITE, buf_str(&fields), fields.len};
    auto_fd int parent = path_open_parent(&job->path, &job->account, err);
    if (parent < 0 || buf_check(&fields, "the request", err) < 0)
        return -1;

    const char *name = path_name(&job->path);
    auto_fd int fd = path_open(parent, name, O_WRONLY | O_CREAT | O_EXCL);
    bool is_new = fd >= 0;
    if (fd < 0 && errno == EEXIST)
        fd = path_open(parent, name, O_WRONLY | O_CREAT | HARMLESSLY);
    if (fd < 0)
        return error_path(err, "writing %s", job->path.text);

    if (fill(job, fd, &request, err) < 0) {
        if (is_new) /* half of a file would pass for the whole */
            unlinkat(parent, name, 0);
        return -1;
    }
    entry_put(frame_begin(&job->gateway->out, GUEST_ENTRY), fd, &job->path);
    return 0;
}
