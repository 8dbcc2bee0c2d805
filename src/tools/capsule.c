#include "tools/capsule.h"

#include "base/text.h"

#include <archive.h>
#include <archive_entry.h>
#include <jansson.h>

#define PATH_LEN_MAX 500
#define MANIFEST_MAX MIB
#define CHUNK (16 * KIB)
#define FIXED_TIME_S 946684800 /* ZIP cannot hold a time before 1980, and skills do make those */

DEFINE_RELEASE(release_archive, struct archive *, archive_free)
DEFINE_RELEASE(release_entry, struct archive_entry *, archive_entry_free)

struct repacking {
    struct archive *in, *out;
    struct capsule *capsule;
    char folder[PATH_LEN_MAX + 1];
    json_t *links; /* for each path so far, whether it is one */
    size_t entry_count;
    int64_t size;
};

void capsule_free(struct capsule *capsule)
{
    buf_free(&capsule->tar);
}

static la_ssize_t collect(struct archive *archive, void *out, const void *bytes, size_t len)
{
    buf_add(out, bytes, len);
    return (la_ssize_t)len;
}

/* GNU's format takes names as bytes, where pax would convert them by the locale. */
static struct archive *start_tar(struct buf *out)
{
    AUTO(release_archive) struct archive *tar = archive_write_new();
    return !tar || archive_write_set_format_gnutar(tar) ||
                   archive_write_set_bytes_per_block(tar, 0) ||
                   archive_write_open(tar, out, NULL, collect, NULL)
               ? NULL
               : TAKE(tar);
}

static int add_header(struct archive *tar, const char *path, mode_t mode, int64_t size,
                      const char *target, struct error *err)
{
    AUTO(release_entry) struct archive_entry *entry = archive_entry_new();
    if (!tar || !entry)
        return error_no_memory(err);
    archive_entry_copy_pathname(entry, path);
    archive_entry_copy_symlink(entry, target);
    archive_entry_set_mode(entry, mode);
    archive_entry_set_size(entry, size);
    archive_entry_set_mtime(entry, FIXED_TIME_S, 0);
    return archive_write_header(tar, entry) == ARCHIVE_OK ? 0 : error_no_memory(err);
}

static int finish_tar(struct archive *tar, const struct buf *out, struct error *err)
{
    return archive_write_close(tar) ? error_no_memory(err) : buf_check(out, "the capsule", err);
}

int capsule_write_link(const char *name, const char *target, struct buf *out, struct error *err)
{
    AUTO(release_archive) struct archive *tar = start_tar(out);
    return add_header(tar, name, AE_IFLNK | 0777, 0, target, err) < 0 ? -1
                                                                      : finish_tar(tar, out, err);
}

static int blame(struct archive *archive, struct error *err)
{
    const char *reason = archive_error_string(archive);
    return error_set(err, ERROR_INVALID, "the capsule is damaged, or is not a .tar.gz: %s",
                     reason ? reason : "it ends early");
}

/* Writes `name` without its empty and "." parts. Returns how many are left, or 0 for an entry to
 * pass over: git's own files, and what macOS adds. */
static int tidy_path(const char *name, char path[PATH_LEN_MAX + 1], struct error *err)
{
    char copy[PATH_LEN_MAX + 1];
    if (!name || !text_format(copy, sizeof copy, "%s", name))
        return error_set(err, ERROR_INVALID, "a path in the capsule is longer than %d bytes",
                         PATH_LEN_MAX);
    int depth = 0;
    for (char *rest = copy, *part; (part = strsep(&rest, "/"));) {
        if (*name == '/' || text_equal(part, ".."))
            return error_set(err, ERROR_INVALID, "%s leads out of the capsule", name);
        if (text_equal(part, ".git") || text_equal(part, ".DS_Store") || text_after(part, "._"))
            return 0;
        if (*part && !text_equal(part, "."))
            path = stpcpy(stpcpy(path, depth++ ? "/" : ""), part);
    }
    return depth;
}

static int check_place(struct repacking *repacking, const char *path, int depth, mode_t type,
                       struct error *err)
{
    int folder_len = (int)strcspn(path, "/");
    if (!*repacking->folder)
        text_format(repacking->folder, sizeof repacking->folder, "%.*s", folder_len, path);
    if ((depth == 1 && type != AE_IFDIR) ||
        text_after(path, repacking->folder) != path + folder_len)
        return error_set(err, ERROR_INVALID,
                         "a capsule holds one folder, named after the skill, and %s is outside "
                         "it: pack the folder itself, as in `tar czf NAME.tar.gz NAME`",
                         path);

    for (const char *slash = path; (slash = strchr(slash + 1, '/'));)
        if (json_is_true(json_object_getn(repacking->links, path, (size_t)(slash - path))))
            return error_set(err, ERROR_INVALID, "%s lies beneath a link", path);
    if (json_object_get(repacking->links, path))
        return error_set(err, ERROR_INVALID, "%s is in the capsule twice", path);
    return json_object_set_new_nocheck(repacking->links, path, json_boolean(type == AE_IFLNK)) < 0
               ? error_no_memory(err)
               : 0;
}

/* ".." may come only at the start, where it climbs through real folders and so can be counted. */
static bool stays_inside(const char *target, int depth)
{
    for (; target && text_after(target, "../"); depth--)
        target += strlen("../");
    return target && depth >= 2 && *target && *target != '/' && !strstr(target, "..") &&
           strlen(target) <= PATH_LEN_MAX;
}

static int copy_file(struct repacking *repacking, const char *path, struct error *err)
{
    char bytes[CHUNK];
    bool is_manifest = text_equal(strchr(path, '/'), "/SKILL.md");
    auto_buf struct buf text = BUF(MANIFEST_MAX);
    for (la_ssize_t len; (len = archive_read_data(repacking->in, bytes, sizeof bytes));) {
        if (len < 0)
            return blame(repacking->in, err);
        archive_write_data(repacking->out, bytes, (size_t)len);
        if (is_manifest)
            buf_add(&text, bytes, (size_t)len);
    }
    if (!is_manifest)
        return 0;
    return buf_check(&text, "SKILL.md", err) < 0
               ? -1
               : manifest_read((struct span){buf_str(&text), text.len}, repacking->folder,
                               &repacking->capsule->manifest, err);
}

/* What is passed over counts too, as it has to be inflated all the same. */
static int count(struct repacking *repacking, int64_t size, struct error *err)
{
    if (++repacking->entry_count > CAPSULE_ENTRIES_MAX)
        return error_set(err, ERROR_TOO_LARGE, "the capsule has more than %d files and folders",
                         CAPSULE_ENTRIES_MAX);
    if (size < 0 || size > (int64_t)CAPSULE_MAX - repacking->size)
        return error_set(err, ERROR_TOO_LARGE, "the capsule's files come to more than %zu MiB",
                         CAPSULE_MAX / MIB);
    repacking->size += size;
    return 0;
}

static int repack_entry(struct repacking *repacking, struct archive_entry *entry, struct error *err)
{
    char path[PATH_LEN_MAX + 1];
    mode_t type = archive_entry_filetype(entry);
    int64_t size = archive_entry_size(entry);
    int depth =
        count(repacking, size, err) < 0 ? -1 : tidy_path(archive_entry_pathname(entry), path, err);
    if (depth <= 0)
        return depth;
    if (check_place(repacking, path, depth, type, err) < 0)
        return -1;

    if (type == AE_IFDIR)
        return add_header(repacking->out, path, type | 0755, 0, NULL, err);
    if (type == AE_IFLNK && !stays_inside(archive_entry_symlink(entry), depth))
        return error_set(err, ERROR_INVALID, "%s is a link that could lead out of the skill", path);
    if (type == AE_IFLNK)
        return add_header(repacking->out, path, type | 0777, 0, archive_entry_symlink(entry), err);
    if (type != AE_IFREG || archive_entry_hardlink(entry))
        return error_set(err, ERROR_INVALID, "%s is not a plain file, a folder or a symbolic link",
                         path);
    mode_t mode = archive_entry_perm(entry) & 0111 ? 0755 : 0644;
    return add_header(repacking->out, path, type | mode, size, NULL, err) < 0
               ? -1
               : copy_file(repacking, path, err);
}

int capsule_read(struct span archive, struct capsule *capsule, struct error *err)
{
    AUTO(release_archive) struct archive *in = archive_read_new();
    AUTO(release_archive) struct archive *out = start_tar(&capsule->tar);
    json_auto_t *links = json_object();
    if (!in || !out || !links)
        return error_no_memory(err);
    archive_read_support_filter_gzip(in);
    archive_read_support_format_tar(in);
    if (archive_read_open_memory(in, archive.bytes, archive.len) != ARCHIVE_OK)
        return blame(in, err);
    if (archive_filter_count(in) > 2) /* each layer of gzip would multiply a bomb by a thousand */
        return error_set(err, ERROR_INVALID, "the capsule has been gzipped more than once");

    struct repacking repacking = {in, out, capsule, .links = links};
    struct archive_entry *entry;
    for (int result; (result = archive_read_next_header(in, &entry)) != ARCHIVE_EOF;) {
        if (result != ARCHIVE_OK && result != ARCHIVE_WARN) /* of a name that is not ASCII */
            return blame(in, err);
        if (repack_entry(&repacking, entry, err) < 0)
            return -1;
    }
    if (!*capsule->manifest.name)
        return error_set(err, ERROR_INVALID, "the skill's folder has no file called SKILL.md");
    return finish_tar(out, &capsule->tar, err);
}
