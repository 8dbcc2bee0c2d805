#include "server/backup/pack.h"

#include <linux/limits.h>
#include <sys/mman.h>
#include <sys/xattr.h>

#include "base/clock.h"
#include "base/file.h"
#include "server/backup/job.h"

#define ENTRY_COST KIB
#define HOLE_STEP (1024 * MIB)
#define ATTRIBUTES_MAX (256 * KIB) /* libarchive reads no header of more than 1 MiB */

/* libarchive 3.8 may refuse a header with a longer name, or an earlier time, that 3.6 wrote. */
#define ESCAPED_NAME_MAX 480
#define EARLIEST_TIME (INT64_MIN / 2)

/* A hole costs its maker nothing, yet one of exabytes takes minutes to pass over, and ext4 would
 * refuse it on a restore. */
#define FILE_MAX_TIB 15

struct walk {
    struct envelope *envelope; /* NULL if it only measures */
    struct archive_entry_linkresolver *links;
    int64_t bytes;
    size_t root_len;
    char path[PATH_MAX + 2 * WARDEN_NAME_MAX];
};

DEFINE_RELEASE(release_links, struct archive_entry_linkresolver *, archive_entry_linkresolver_free)

static int put(struct envelope *envelope, const void *bytes, size_t len, struct error *err)
{
    return archive_write_data(envelope->archive, bytes, len) == (la_ssize_t)len &&
                   !envelope->failure
               ? 0
               : envelope_write_failed(envelope, err);
}

static int put_header(struct envelope *envelope, struct archive_entry *entry, struct error *err)
{
    return archive_write_header(envelope->archive, entry) == ARCHIVE_OK && !envelope->failure
               ? 0
               : envelope_write_failed(envelope, err);
}

static int put_range(struct envelope *envelope, int file, int64_t at, int64_t len,
                     struct error *err)
{
    while (len > 0) {
        ssize_t got = pread(file, envelope->buffer, (size_t)MIN(len, (int64_t)MIB), at);
        if (got <= 0)
            return got ? error_system(err, "reading it")
                       : error_set(err, ERROR_INTERNAL, "it changed while it was read");
        if (put(envelope, envelope->buffer, (size_t)got, err) < 0)
            return -1;
        at += got;
        len -= got;
    }
    return 0;
}

/* libarchive must be given a hole's bytes, though it does not look at them. */
static int put_hole(struct envelope *envelope, int64_t len, struct error *err)
{
    static void *zeros = MAP_FAILED;
    if (zeros == MAP_FAILED)
        zeros = mmap(NULL, HOLE_STEP, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (zeros == MAP_FAILED)
        return error_no_memory(err);
    for (; len > 0; len -= (int64_t)HOLE_STEP)
        if (put(envelope, zeros, (size_t)MIN(len, (int64_t)HOLE_STEP), err) < 0)
            return -1;
    return 0;
}

static int note_holes(struct archive_entry *entry, int file, struct error *err)
{
    const int64_t size = archive_entry_size(entry);
    if (size == 0 || lseek(file, 0, SEEK_HOLE) == size)
        return 0;
    for (int64_t at = 0, start; (start = lseek(file, at, SEEK_DATA)) >= 0;) {
        if ((at = lseek(file, start, SEEK_HOLE)) < 0)
            break;
        archive_entry_sparse_add_entry(entry, start, at - start);
    }
    if (errno != ENXIO)
        return error_system(err, "looking for its holes");
    archive_entry_sparse_add_entry(entry, size, 0);
    return 0;
}

static int put_regular(struct envelope *envelope, struct archive_entry *entry, int file,
                       struct error *err)
{
    if (note_holes(entry, file, err) < 0 || put_header(envelope, entry, err) < 0)
        return -1;
    if (archive_entry_sparse_reset(entry) == 0)
        return put_range(envelope, file, 0, archive_entry_size(entry), err);

    la_int64_t at = 0, start, len;
    while (archive_entry_sparse_next(entry, &start, &len) == ARCHIVE_OK && len > 0) {
        if (put_hole(envelope, start - at, err) < 0 ||
            put_range(envelope, file, start, len, err) < 0)
            return -1;
        at = start + len;
    }
    /* The map of the holes is written with the first byte, so there must be one. */
    return at == 0 ? put_hole(envelope, 1, err) : 0;
}

/* The first two are the host's own. On the root, the last names the very inode of the layer
 * beneath, and an overlay with an index would refuse a restored one. */
static bool is_kept(const char *attribute, bool is_root)
{
    return !text_equal(attribute, "security.selinux") && !text_after(attribute, "btrfs.") &&
           !(is_root && strstr(attribute, ".overlay.origin"));
}

static size_t escaped_len(const char *name)
{
    size_t len = 0;
    for (const unsigned char *c = (const unsigned char *)name; *c; c++)
        len += *c <= ' ' || *c > '~' || *c == '%' || *c == '=' ? 3 : 1;
    return len;
}

static int note_attributes(const struct walk *walk, struct archive_entry *entry, int node,
                           struct error *err)
{
    static char names[XATTR_LIST_MAX], value[XATTR_SIZE_MAX];
    const struct fd_path path = file_fd_path(node, NULL);
    ssize_t len = listxattr(path.text, names, sizeof names);
    if (len < 0 && errno != E2BIG && errno != ENOTSUP)
        return error_system(err, "listing its attributes");

    bool has_too_many = len < 0 && errno == E2BIG;
    size_t total = 0;
    for (ssize_t at = 0; at < len; at += (ssize_t)strlen(names + at) + 1) {
        if (!is_kept(names + at, !walk->path[walk->root_len]))
            continue;
        if (escaped_len(names + at) > ESCAPED_NAME_MAX) {
            job_omit("an attribute with too long a name, of %s", walk->path);
            continue;
        }
        ssize_t size = getxattr(path.text, names + at, value, sizeof value);
        if (size < 0)
            return error_system(err, "reading its attribute %s", names + at);
        if (total + (size_t)size > ATTRIBUTES_MAX) {
            has_too_many = true;
            continue;
        }
        total += (size_t)size;
        archive_entry_xattr_add_entry(entry, names + at, value, (size_t)size);
    }
    if (has_too_many)
        job_omit("attributes, of which there are too many, of %s", walk->path);
    return 0;
}

static int note_target(struct archive_entry *entry, int link, struct error *err)
{
    static char target[PATH_MAX];
    ssize_t len = readlinkat(link, "", target, sizeof target - 1);
    if (len < 0)
        return error_system(err, "reading the link");
    target[len] = '\0';
    archive_entry_copy_symlink(entry, target);
    return 0;
}

/* `node` is an O_PATH descriptor, so that no device or pipe is ever opened. */
static int put_node(struct walk *walk, int node, const struct stat *status, struct error *err)
{
    auto_entry struct archive_entry *entry = archive_entry_new();
    if (!entry)
        return error_no_memory(err);
    archive_entry_copy_stat(entry, status);
    if (status->st_mtime < EARLIEST_TIME)
        archive_entry_set_mtime(entry, EARLIEST_TIME, 0);
    archive_entry_unset_atime(entry);
    archive_entry_unset_ctime(entry);
    archive_entry_copy_pathname(entry, walk->path);
    struct archive_entry *unused;
    archive_entry_linkify(walk->links, &entry, &unused);
    if (archive_entry_hardlink(entry))
        return put_header(walk->envelope, entry, err);

    if (note_attributes(walk, entry, node, err) < 0 ||
        (S_ISLNK(status->st_mode) && note_target(entry, node, err) < 0))
        return -1;
    if (!S_ISREG(status->st_mode))
        return put_header(walk->envelope, entry, err);
    auto_fd int file = open(file_fd_path(node, NULL).text, O_RDONLY | O_NOATIME | O_CLOEXEC);
    return file < 0 ? error_system(err, "opening it")
                    : put_regular(walk->envelope, entry, file, err);
}

/* Returns 1 for a directory, with its listing. A socket is nothing without its listener. */
static int take_node(struct walk *walk, int dir, const char *name, DIR **listing, struct error *err)
{
    struct stat status;
    auto_fd int node = file_open_beneath(dir, name, O_PATH | O_NOFOLLOW, 0);
    if (node < 0 || fstat(node, &status) < 0)
        return error_system(err, "examining it");
    if (S_ISSOCK(status.st_mode))
        return 0;
    if (status.st_size > (off_t)FILE_MAX_TIB << 40) {
        if (walk->envelope)
            job_omit("a file of more than %d TiB, %s", FILE_MAX_TIB, walk->path);
        return 0;
    }
    walk->bytes += (int64_t)ENTRY_COST + status.st_blocks * 512 / MAX((int64_t)status.st_nlink, 1);
    if (walk->envelope && put_node(walk, node, &status, err) < 0)
        return -1;
    if (S_ISDIR(status.st_mode) && !(*listing = file_list(node)))
        return error_system(err, "listing it");
    return S_ISDIR(status.st_mode);
}

/* The limit on a path's length is also one on the depth of this recursion. */
static int visit(struct walk *walk, int dir, const char *name, struct error *err)
{
    auto_dir DIR *listing = NULL;
    int result = take_node(walk, dir, name, &listing, err);
    if (result <= 0)
        return result < 0 ? error_wrap(err, "%.200s", walk->path) : 0;

    const size_t len = strlen(walk->path);
    for (const char *child; errno = 0, (child = file_next_name(listing)); walk->path[len] = '\0') {
        if (text_format(walk->path + len, walk->root_len + PATH_MAX - len, "/%s", child))
            result = visit(walk, dirfd(listing), child, err);
        else if (walk->envelope)
            job_omit("a path of more than %d bytes, in %s", PATH_MAX - 1, walk->path);
        if (result < 0)
            return -1;
    }
    return errno ? error_system(err, "listing %.200s", walk->path) : 0;
}

int pack_tree(struct envelope *envelope, int root, const char *name, struct error *err)
{
    AUTO(release_links) struct archive_entry_linkresolver *links = archive_entry_linkresolver_new();
    if (!links)
        return error_no_memory(err);
    archive_entry_linkresolver_set_strategy(links, ARCHIVE_FORMAT_TAR_PAX_INTERCHANGE);
    struct walk walk = {envelope, links, .root_len = strlen(name)};
    text_format(walk.path, sizeof walk.path, "%s", name);
    return visit(&walk, root, ".", err);
}

int pack_measure(int root, int64_t *bytes, struct error *err)
{
    struct walk walk = {0};
    int result = visit(&walk, root, ".", err);
    *bytes += walk.bytes;
    return result;
}

static int put_private_header(struct envelope *envelope, const char *name, int64_t size,
                              time_t modified, struct error *err)
{
    auto_entry struct archive_entry *entry = archive_entry_new();
    if (!entry)
        return error_no_memory(err);
    archive_entry_copy_pathname(entry, name);
    archive_entry_set_mode(entry, S_IFREG | 0600);
    archive_entry_set_size(entry, size);
    archive_entry_set_mtime(entry, modified, 0);
    return put_header(envelope, entry, err);
}

int pack_file(struct envelope *envelope, int file, const char *name, struct error *err)
{
    struct stat status;
    if (fstat(file, &status) < 0 || !S_ISREG(status.st_mode))
        return error_set(err, ERROR_INVALID, "%s is not a regular file", name);
    if (put_private_header(envelope, name, status.st_size, status.st_mtime, err) < 0 ||
        put_range(envelope, file, 0, status.st_size, err) < 0)
        return error_wrap(err, "%s", name);
    return 0;
}

int pack_text(struct envelope *envelope, const char *text, const char *name, struct error *err)
{
    return put_private_header(envelope, name, (int64_t)strlen(text), clock_now_ms() / 1000, err) < 0
               ? -1
               : put(envelope, text, strlen(text), err);
}
