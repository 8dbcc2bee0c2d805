#include "guest/extract.h"

#include "base/file.h"
#include "base/text.h"

#include <sys/stat.h>
#include <sys/xattr.h>

#define NOBODY 65534

/* A sandbox has ids up to 65535. */
static id_t fit(int64_t id)
{
    return id < 0 || id > UINT16_MAX ? NOBODY : (id_t)id;
}

static int write_contents(struct archive *archive, struct archive_entry *entry, int fd,
                          const struct path *path, struct error *err)
{
    const void *bytes;
    size_t len;
    la_int64_t offset;
    int result;
    while ((result = archive_read_data_block(archive, &bytes, &len, &offset)) == ARCHIVE_OK)
        if (lseek(fd, offset, SEEK_SET) < 0 || file_write_all(fd, bytes, len) < 0)
            return error_path(err, "writing %s", path->text);
    if (result != ARCHIVE_EOF)
        return tar_blame(archive, err);
    if (archive_entry_sparse_count(entry) > 0 && ftruncate(fd, archive_entry_size(entry)) < 0)
        return error_path(err, "writing %s", path->text);
    return 0;
}

/* In this order, since a change of owner takes away both the setuid bit and capabilities. */
static int set_attributes(struct archive_entry *entry, int parent, const char *name)
{
    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT},
                                     {archive_entry_mtime(entry), archive_entry_mtime_nsec(entry)}};
    bool is_link = archive_entry_filetype(entry) == AE_IFLNK;
    if (fchownat(parent, name, fit(archive_entry_uid(entry)), fit(archive_entry_gid(entry)),
                 AT_SYMLINK_NOFOLLOW) < 0 ||
        (!is_link && fchmodat(parent, name, archive_entry_perm(entry), 0) < 0))
        return -1;
    (void)utimensat(parent, name, times, AT_SYMLINK_NOFOLLOW);

    const char *key;
    const void *value;
    size_t size;
    auto_fd int fd = archive_entry_xattr_reset(entry) > 0 && !is_link
                         ? path_open(parent, name, O_RDONLY | O_NONBLOCK)
                         : -1;
    while (fd >= 0 && archive_entry_xattr_next(entry, &key, &value, &size) == ARCHIVE_OK)
        if (text_equal(key, "security.capability") || text_after(key, "user."))
            (void)fsetxattr(fd, key, value, size, 0);
    return 0;
}

static int make_node(struct archive_entry *entry, int parent, const char *name)
{
    const char *target = archive_entry_symlink(entry);
    if (archive_entry_filetype(entry) == AE_IFLNK)
        return symlinkat(target ? target : "", parent, name);
    if (archive_entry_filetype(entry) == AE_IFIFO)
        return mkfifoat(parent, name, 0600);
    return mkdirat(parent, name, 0700) < 0 && errno != EEXIST ? -1 : 0;
}

int extract_entry(struct archive *archive, struct archive_entry *entry, const struct path *path,
                  const struct path *link_target, const struct account *owner, struct error *err)
{
    mode_t type = archive_entry_filetype(entry);
    if (type == AE_IFCHR || type == AE_IFBLK || type == AE_IFSOCK ||
        (link_target && text_equal(link_target->text, path->text)))
        return 0;
    if (type != AE_IFDIR && text_equal(path->text, "/"))
        return error_set(err, ERROR_INVALID, "the archive has a file with no name");

    struct stat old;
    const char *name = path_name(path);
    auto_fd int parent = path_open_parent(path, owner, err);
    if (parent < 0 ||
        (fstatat(parent, name, &old, AT_SYMLINK_NOFOLLOW) == 0 &&
         !(S_ISDIR(old.st_mode) && type == AE_IFDIR) && file_remove_tree(parent, name, err) < 0))
        return -1;

    if (link_target)
        return linkat(AT_FDCWD, link_target->text, parent, name, 0) < 0
                   ? error_path(err, "linking %s to %s", path->text, link_target->text)
                   : 0;

    auto_fd int fd = type == AE_IFREG ? path_open(parent, name, O_WRONLY | O_CREAT | O_EXCL) : -1;
    if (fd >= 0 && write_contents(archive, entry, fd, path, err) < 0)
        return -1;
    if ((type == AE_IFREG ? fd : make_node(entry, parent, name)) < 0 ||
        set_attributes(entry, parent, name) < 0)
        return error_path(err, "making %s", path->text);
    return 0;
}
