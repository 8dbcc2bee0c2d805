#include "base/file.h"

#include <limits.h>
#include <stdarg.h>
#include <sys/syscall.h>

#include "base/text.h"

int file_open(int dir, const char *path, int flags, mode_t mode, uint64_t resolve)
{
    struct open_how how = {
        .flags = (uint64_t)(flags | O_CLOEXEC),
        .mode = flags & O_CREAT ? mode : 0,
        .resolve = resolve,
    };
    return (int)syscall(SYS_openat2, dir, path, &how, sizeof how);
}

int file_open_beneath(int dir, const char *path, int flags, mode_t mode)
{
    return file_open(dir, path, flags, mode, RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS);
}

int file_write_all(int fd, const void *bytes, size_t len)
{
    for (size_t done = 0; done < len;) {
        ssize_t written = write(fd, (const char *)bytes + done, len - done);
        if (written < 0 && errno != EINTR)
            return -1;
        done += (size_t)MAX(written, 0);
    }
    return 0;
}

DIR *file_list(int dir)
{
    auto_fd int fd = openat(dir, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = fd < 0 ? NULL : fdopendir(fd);
    if (listing)
        fd_take(&fd);
    return listing;
}

const char *file_next_name(DIR *listing)
{
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
            return entry->d_name;
    return NULL;
}

struct fd_path file_fd_path(int fd, const char *name)
{
    struct fd_path path;
    text_format(path.text, sizeof path.text, "/proc/self/fd/%d%s%s", fd, name ? "/" : "",
                name ? name : "");
    return path;
}

int file_read(int dir, const char *path, struct buf *out, struct error *err)
{
    auto_fd int fd = openat(dir, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return error_path(err, "opening %s", path);

    char chunk[4096];
    ssize_t len;
    while ((len = read(fd, chunk, sizeof chunk)) > 0 && !out->failed)
        buf_add(out, chunk, (size_t)len);
    if (len < 0)
        return error_system(err, "reading %s", path);
    return buf_check(out, path, err);
}

int64_t file_read_number(int dir, const char *path)
{
    struct error absent;
    auto_buf struct buf text = BUF(64);
    return file_read(dir, path, &text, &absent) < 0 ? 0 : strtoll(buf_str(&text), NULL, 10);
}

int file_set(int dir, const char *path, struct error *err, const char *format, ...)
{
    char value[256];
    va_list args;
    va_start(args, format);
    vsnprintf(value, sizeof value, format, args);
    va_end(args);

    auto_fd int fd = openat(dir, path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || write(fd, value, strlen(value)) < 0)
        return error_system(err, "writing \"%s\" to %s", value, path);
    return 0;
}

int file_replace(int dir, const char *name, const void *bytes, size_t len, struct error *err)
{
    char draft[NAME_MAX + 1];
    text_format(draft, sizeof draft, "%s.new", name);
    auto_fd int fd = file_open_beneath(dir, draft, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (fd < 0 || file_write_all(fd, bytes, len) < 0 || fsync(fd) < 0 ||
        renameat(dir, draft, dir, name) < 0)
        return error_system(err, "writing %s", name);

    auto_fd int parent = openat(dir, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return parent < 0 || fsync(parent) < 0 ? error_system(err, "writing %s", name) : 0;
}

int file_make_dir(int dir, const char *name, mode_t mode, struct error *err)
{
    if (mkdirat(dir, name, mode) < 0 && errno != EEXIST)
        return error_system(err, "making the directory %s", name);
    int fd = openat(dir, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    return fd < 0 ? error_system(err, "opening the directory %s", name) : fd;
}

static int open_subdirectory(int dir, const char *name)
{
    return file_open(dir, name, O_RDONLY | O_DIRECTORY, 0, RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV);
}

/* Removes a file or an empty directory. Returns 1 for a directory that still holds something. */
static int remove_entry(int dir, const char *name)
{
    if (unlinkat(dir, name, 0) == 0 || errno == ENOENT)
        return 0;
    if (errno != EISDIR)
        return -1;
    if (unlinkat(dir, name, AT_REMOVEDIR) == 0 || errno == ENOENT)
        return 0;
    return errno == ENOTEMPTY ? 1 : -1;
}

/* Removes what it can of a directory's entries. Returns 0 once there are none, or 1 with `*full`
 * open on a subdirectory that must be emptied first. */
static int remove_entries(int dir, int *full)
{
    auto_dir DIR *listing = file_list(dir);
    if (!listing)
        return -1;
    for (const char *name; (name = file_next_name(listing));) {
        int result = remove_entry(dir, name);
        if (result > 0 && (*full = open_subdirectory(dir, name)) < 0)
            return -1;
        if (result != 0)
            return result;
    }
    return 0;
}

/* Steps up to the parent, if that is still the directory last noted in `trail`: a tree that is
 * moved meanwhile must not lead the walk outside itself. */
static int climb(int dir, struct buf *trail)
{
    ino_t expected;
    trail->len -= sizeof expected;
    memcpy(&expected, trail->data + trail->len, sizeof expected);

    struct stat status;
    auto_fd int parent = open_subdirectory(dir, "..");
    if (parent < 0 || fstat(parent, &status) < 0)
        return -1;
    errno = ESTALE;
    return status.st_ino == expected ? fd_take(&parent) : -1;
}

/* Holds one directory open at a time and does not recurse, since a sandbox can nest directories
 * more deeply than there are descriptors or stack. */
static int empty_tree(int parent, const char *name)
{
    auto_buf struct buf trail = BUF(1024 * MIB);
    auto_fd int dir = open_subdirectory(parent, name);
    while (dir >= 0) {
        struct stat status;
        int next = -1;
        int result = fstat(dir, &status) < 0 ? -1 : remove_entries(dir, &next);
        if (result < 0 || (result == 0 && trail.len == 0))
            return result;
        if (result > 0)
            buf_add(&trail, &status.st_ino, sizeof status.st_ino);
        else
            next = climb(dir, &trail);
        fd_close(&dir);
        dir = next;
        if (trail.failed)
            break;
    }
    return -1;
}

int file_remove_tree(int dir, const char *name, struct error *err)
{
    int result = remove_entry(dir, name);
    if (result > 0)
        result = empty_tree(dir, name) < 0 ? -1 : remove_entry(dir, name);
    return result == 0 ? 0 : error_path(err, "removing %s", name);
}

int file_beside_program(const char *name, char *out, struct error *err)
{
    char program[PATH_MAX];
    if (!realpath("/proc/self/exe", program))
        return error_system(err, "finding this program's own path");
    *strrchr(program, '/') = '\0';
    if (!text_format(out, PATH_MAX, "%s/%s", program, name))
        return error_set(err, ERROR_INTERNAL, "the path of %s is too long", name);
    return 0;
}

void file_open_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDWR) < 0)
            abort();
}
