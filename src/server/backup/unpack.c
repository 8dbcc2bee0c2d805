#include "server/backup/unpack.h"

#include <sys/xattr.h>

#include "base/file.h"
#include "server/backup/job.h"

/* A directory gets its attributes once it is full, or what is made in it would inherit them. */
struct level {
    int dir;
    struct archive_entry *entry;
    size_t path_len; /* without a final '/' */
};

static struct level *top_of(const struct unpacking *tree)
{
    return tree->levels.len ? (struct level *)(tree->levels.data + tree->levels.len) - 1 : NULL;
}

static void drop_top(struct unpacking *tree)
{
    fd_close(&top_of(tree)->dir);
    archive_entry_free(top_of(tree)->entry);
    tree->levels.len -= sizeof(struct level);
}

void unpack_free(struct unpacking *tree)
{
    while (top_of(tree))
        drop_top(tree);
    buf_free(&tree->levels);
}

static int misplaced(struct archive_entry *entry, struct error *err)
{
    return error_set(err, ERROR_INVALID, "the backup is damaged: %.200s is out of place",
                     archive_entry_pathname(entry));
}

#define ACCESS_ACL "system.posix_acl_access"

/* Whether the kernel acts on it. */
static bool is_vital(const char *attribute)
{
    return !text_after(attribute, "user.") || text_after(attribute, "user.overlay.");
}

/* btrfs has room for more of them than ext4, and one file must not cost everyone their restore. */
static int set_attributes(struct archive_entry *entry, const char *path, bool vital,
                          struct error *err)
{
    const char *name;
    const void *value;
    size_t size;
    archive_entry_xattr_reset(entry);
    while (archive_entry_xattr_next(entry, &name, &value, &size) == ARCHIVE_OK) {
        if (is_vital(name) != vital || setxattr(path, name, value, size, 0) == 0)
            continue;
        if (vital && errno != ENOSPC && errno != E2BIG)
            return error_system(err, "setting its attribute %s", name);
        job_omit("the attribute %s (%s) of %s", name, strerror(errno),
                 archive_entry_pathname(entry));

        /* The mode's bits for the group were the ACL's mask, and it may have shut some out. */
        if (text_equal(name, ACCESS_ACL) &&
            chmod(path, archive_entry_perm(entry) & ~(mode_t)(S_IRWXG | S_IRWXO)) < 0)
            return error_system(err, "closing it to all but its owner");
    }
    return 0;
}

/* In this order, since a new owner clears setuid and capabilities. The path through /proc leads to
 * the node itself, even if that is a link. */
static int set_status(struct archive_entry *entry, int node, struct error *err)
{
    const struct fd_path path = file_fd_path(node, NULL);
    const struct timespec modified = {archive_entry_mtime(entry), archive_entry_mtime_nsec(entry)};
    if (fchownat(node, "", (uid_t)archive_entry_uid(entry), (gid_t)archive_entry_gid(entry),
                 AT_EMPTY_PATH) < 0 ||
        (archive_entry_filetype(entry) != AE_IFLNK &&
         chmod(path.text, archive_entry_perm(entry)) < 0) ||
        utimensat(AT_FDCWD, path.text, (const struct timespec[]){modified, modified}, 0) < 0)
        return error_system(err, "setting its owner, mode and time");
    return set_attributes(entry, path.text, true, err) < 0
               ? -1
               : set_attributes(entry, path.text, false, err);
}

static int fill(struct envelope *envelope, struct archive_entry *entry, int file, struct error *err)
{
    const void *bytes;
    size_t len;
    la_int64_t at;
    int status;
    while ((status = archive_read_data_block(envelope->archive, &bytes, &len, &at)) == ARCHIVE_OK)
        if (len > 0 && (lseek(file, at, SEEK_SET) < 0 || file_write_all(file, bytes, len) < 0))
            return error_system(err, "writing it");
    if (status != ARCHIVE_EOF)
        return envelope_read_failed(envelope, err);
    if (lseek(file, 0, SEEK_END) != archive_entry_size(entry) &&
        ftruncate(file, archive_entry_size(entry)) < 0)
        return error_system(err, "setting its size");
    return 0;
}

static int make_regular(struct envelope *envelope, struct archive_entry *entry, int dir,
                        const char *name, struct error *err)
{
    auto_fd int file = file_open_beneath(dir, name, O_WRONLY | O_CREAT | O_EXCL, 0600);
    if (file < 0)
        return error_system(err, "making it");
    return fill(envelope, entry, file, err) < 0 ? -1 : fd_take(&file);
}

static int make_special(struct archive_entry *entry, int dir, const char *name, struct error *err)
{
    const mode_t type = archive_entry_filetype(entry);
    const char *target = archive_entry_symlink(entry);
    int made = type == AE_IFDIR   ? mkdirat(dir, name, 0700)
               : type == AE_IFLNK ? symlinkat(target ? target : "", dir, name)
                                  : mknodat(dir, name, type | 0600, archive_entry_rdev(entry));
    int node = made < 0 ? -1 : file_open_beneath(dir, name, O_PATH | O_NOFOLLOW, 0);
    return node < 0 ? error_system(err, "making it") : node;
}

/* What follows the level's own path and a '/', or NULL if `path` is not beneath it. */
static const char *beneath(const struct level *level, const char *path)
{
    return strncmp(path, archive_entry_pathname(level->entry), level->path_len) == 0 &&
                   path[level->path_len] == '/'
               ? path + level->path_len + 1
               : NULL;
}

static int make_hard_link(const struct unpacking *tree, struct archive_entry *entry,
                          const char *name, struct error *err)
{
    const struct level *root = (const struct level *)tree->levels.data;
    const char *path = beneath(root, archive_entry_hardlink(entry));
    if (!path)
        return misplaced(entry, err);
    auto_fd int first = file_open_beneath(root->dir, path, O_PATH | O_NOFOLLOW, 0);
    if (first >= 0 && linkat(AT_FDCWD, file_fd_path(first, NULL).text, top_of(tree)->dir, name,
                             AT_SYMLINK_FOLLOW) == 0)
        return 0;
    if (errno != EMLINK)
        return error_system(err, "linking it");
    job_omit("a hard link, of which there are too many, %s", archive_entry_pathname(entry));
    return 0;
}

int unpack_begin(struct unpacking *tree, struct archive_entry *entry, int root, struct error *err)
{
    auto_fd int dir = root;
    if (archive_entry_filetype(entry) != AE_IFDIR)
        return misplaced(entry, err);
    auto_entry struct archive_entry *kept = archive_entry_clone(entry);
    const char *path = archive_entry_pathname(entry);
    const struct level level = {dir, kept, strlen(path) - (path[strlen(path) - 1] == '/')};
    if (!kept)
        return error_no_memory(err);
    buf_add(&tree->levels, &level, sizeof level);
    if (buf_check(&tree->levels, "the depth of a tree", err) < 0)
        return -1;
    fd_take(&dir);
    (void)TAKE(kept);
    return 0;
}

static int finish_top(struct unpacking *tree, struct error *err)
{
    const struct level *top = top_of(tree);
    if (set_status(top->entry, top->dir, err) < 0)
        return error_wrap(err, "%.200s", archive_entry_pathname(top->entry));
    drop_top(tree);
    return 0;
}

static int make_node(struct unpacking *tree, struct archive_entry *entry, const char *name,
                     struct error *err)
{
    if (archive_entry_hardlink(entry))
        return make_hard_link(tree, entry, name, err);
    const int dir = top_of(tree)->dir;
    auto_fd int node = archive_entry_filetype(entry) == AE_IFREG
                           ? make_regular(tree->envelope, entry, dir, name, err)
                           : make_special(entry, dir, name, err);
    if (node < 0)
        return -1;
    return archive_entry_filetype(entry) == AE_IFDIR
               ? unpack_begin(tree, entry, fd_take(&node), err)
               : set_status(entry, node, err);
}

/* Each entry is made by its last name alone, in a directory that was made here and is still open.
 */
int unpack_add(struct unpacking *tree, struct archive_entry *entry, struct error *err)
{
    const char *path = archive_entry_pathname(entry), *rest = NULL;
    while (top_of(tree) && !(rest = beneath(top_of(tree), path)))
        if (finish_top(tree, err) < 0)
            return -1;
    if (!rest)
        return 0;

    char name[NAME_MAX + 1];
    const size_t len = strcspn(rest, "/");
    if (!text_format(name, sizeof name, "%.*s", (int)len, rest) || (rest[len] && rest[len + 1]))
        return misplaced(entry, err);
    return make_node(tree, entry, name, err) < 0 ? error_wrap(err, "%.200s", path) : 1;
}

int unpack_finish(struct unpacking *tree, struct error *err)
{
    while (top_of(tree))
        if (finish_top(tree, err) < 0)
            return -1;
    return 0;
}

int unpack_file(struct envelope *envelope, struct archive_entry *entry, int dir, struct error *err)
{
    char path[PATH_MAX];
    if (!text_format(path, sizeof path, "/%s", archive_entry_pathname(entry)) ||
        !text_is_plain_path(path) || archive_entry_filetype(entry) != AE_IFREG)
        return misplaced(entry, err);

    auto_fd int parent = -1;
    char *rest = path + 1, *name;
    while (name = strsep(&rest, "/"), rest) {
        dir = file_make_dir(dir, name, 0700, err);
        fd_close(&parent);
        if ((parent = dir) < 0)
            return -1;
    }
    auto_fd int file = make_regular(envelope, entry, dir, name, err);
    if (file < 0)
        return error_wrap(err, "%.200s", archive_entry_pathname(entry));
    const struct timespec modified = {.tv_sec = archive_entry_mtime(entry)};
    (void)futimens(file, (const struct timespec[]){modified, modified});
    return 0;
}
