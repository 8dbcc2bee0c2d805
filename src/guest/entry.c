#include "guest/entry.h"

#include <linux/limits.h>
#include <sys/xattr.h>

#include "base/text.h"

/* Metadata is kept in extended attributes, where programs in the sandbox can use it too. */
#define PREFIX "user.e2b."
#define METADATA_MAX (64 * KIB)

static char names[XATTR_LIST_MAX];

#define foreach_attribute(path, name)                                                              \
    for (const char *name = names, *end = names + list_attributes(path); name < end;               \
         name += strlen(name) + 1)

static size_t list_attributes(const char *path)
{
    ssize_t len = listxattr(path, names, sizeof names);
    return len < 0 ? 0 : (size_t)len;
}

static void put_metadata(struct frame_writer frame, int fd)
{
    const struct fd_path file = file_fd_path(fd, NULL);
    size_t total = 0;
    foreach_attribute (file.text, name) {
        char pair[XATTR_NAME_MAX + 4 * KIB];
        const char *key = text_after(name, PREFIX);
        if (!key || strchr(key, ':') || !text_format(pair, sizeof pair, "%s:", key))
            continue;
        size_t at = strlen(pair);
        ssize_t len = getxattr(file.text, name, pair + at, sizeof pair - at);
        if (len >= 0 && (total += at + (size_t)len) <= METADATA_MAX)
            frame_put(frame, GUEST_METADATA, pair, at + (size_t)len);
    }
}

int entry_set_metadata(int fd, const struct frame *request, struct error *err)
{
    const struct fd_path file = file_fd_path(fd, NULL);
    foreach_attribute (file.text, name)
        if (text_after(name, PREFIX) && fremovexattr(fd, name) < 0 && errno != ENODATA)
            return error_path(err, "removing old metadata");

    frame_foreach (request, GUEST_METADATA, pair) {
        char name[XATTR_NAME_MAX + 1];
        const char *colon = strchr(pair.value, ':');
        if (!colon ||
            !text_format(name, sizeof name, PREFIX "%.*s", (int)(colon - pair.value), pair.value))
            return error_set(err, ERROR_INVALID, "a metadata key is malformed");
        if (fsetxattr(fd, name, colon + 1, strlen(colon + 1), 0) < 0)
            return error_path(err, "setting metadata");
    }
    return 0;
}

/* A link that leads somewhere shows where it ends; one that does not, what it says. */
static void put_target(struct frame_writer frame, int link, const struct path *path)
{
    char text[PATH_MAX];
    struct stat status;
    auto_fd int target = path_open(AT_FDCWD, path->text, O_PATH);
    bool found = target >= 0 && fstat(target, &status) == 0;
    ssize_t len = found ? readlink(file_fd_path(target, NULL).text, text, sizeof text) : -1;
    if (len < 0) /* as in a volume, which has no /proc */
        len = readlinkat(link, "", text, sizeof text);
    frame_put(frame, GUEST_TARGET, text, (size_t)MAX(len, 0));
    if (found) {
        frame_put_int(frame, GUEST_TARGET_MODE, status.st_mode);
        put_metadata(frame, target);
    }
}

static int64_t to_ms(struct timespec time)
{
    const int64_t year_9999 = 253402300799;
    return MAX(0, MIN(time.tv_sec, year_9999)) * 1000 + time.tv_nsec / 1000000;
}

int entry_open(int dir, const char *name)
{
    return path_open(dir, name, O_PATH | O_NOFOLLOW);
}

void entry_put(struct frame_writer frame, int fd, const struct path *path)
{
    struct stat status = {0};
    (void)fstat(fd, &status);
    frame_put_str(frame, GUEST_PATH, path->text);
    frame_put_int(frame, GUEST_MODE, status.st_mode);
    frame_put_int(frame, GUEST_SIZE, status.st_size);
    frame_put_str(frame, GUEST_OWNER, account_user_name(status.st_uid).text);
    frame_put_str(frame, GUEST_GROUP, account_group_name(status.st_gid).text);
    frame_put_int(frame, GUEST_UID, status.st_uid);
    frame_put_int(frame, GUEST_GID, status.st_gid);
    frame_put_int(frame, GUEST_ACCESSED_MS, to_ms(status.st_atim));
    frame_put_int(frame, GUEST_MODIFIED_MS, to_ms(status.st_mtim));
    frame_put_int(frame, GUEST_CHANGED_MS, to_ms(status.st_ctim));
    if (S_ISLNK(status.st_mode))
        put_target(frame, fd, path);
    else
        put_metadata(frame, fd);
}

int entry_add(struct buf *out, const struct path *path, struct error *err)
{
    auto_fd int fd = entry_open(AT_FDCWD, path->text);
    if (fd < 0 && errno == ENOTDIR)
        errno = ENOENT;
    if (fd < 0)
        return error_path(err, "examining %s", path->text);
    entry_put(frame_begin(out, GUEST_ENTRY), fd, path);
    return 0;
}

int64_t entry_modified_ms(const struct stat *status)
{
    return to_ms(status->st_mtim);
}
