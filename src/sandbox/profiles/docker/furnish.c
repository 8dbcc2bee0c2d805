#include "sandbox/profiles/docker/furnish.h"

#include <archive.h>
#include <archive_entry.h>
#include <time.h>

#include "sandbox/mount.h"
#include "sandbox/profiles/docker/container.h"
#include "sandbox/profiles/docker/engine.h"
#include "sandbox/profiles/docker/home.h"
#include "wire/guest.h"

#define FILE_MAX (4 * MIB)

DEFINE_RELEASE(release_tar, struct archive *, archive_free)
DEFINE_RELEASE(release_tar_entry, struct archive_entry *, archive_entry_free)

struct furnishing {
    const struct sandbox_info *info;
    struct archive *tar;
};

struct item {
    const char *path;
    mode_t mode;
    int64_t uid;
    int64_t gid;
};

static la_ssize_t collect(struct archive *tar, void *out, const void *bytes, size_t len)
{
    buf_add(out, bytes, len);
    return (la_ssize_t)len;
}

/* Docker would read and write through a mount, in the host's folder. */
static bool is_lent(const struct furnishing *furnishing, const char *path)
{
    struct mount mount;
    for (size_t i = 0; mounts_get(furnishing->info->spec.mounts, i, &mount); i++)
        if (text_is_within(path, mount.path))
            return true;
    return false;
}

static int add(const struct furnishing *furnishing, struct item item, const struct buf *contents,
               struct error *err)
{
    if (is_lent(furnishing, item.path))
        return 0;
    AUTO(release_tar_entry) struct archive_entry *entry = archive_entry_new();
    if (!entry || contents->failed)
        return error_no_memory(err);
    archive_entry_set_pathname(entry, item.path + 1);
    archive_entry_set_mode(entry, item.mode);
    archive_entry_set_uid(entry, item.uid);
    archive_entry_set_gid(entry, item.gid);
    archive_entry_set_mtime(entry, time(NULL), 0);
    archive_entry_set_size(entry, (la_int64_t)contents->len);
    if (archive_write_header(furnishing->tar, entry) != ARCHIVE_OK ||
        archive_write_data(furnishing->tar, buf_str(contents), contents->len) < 0)
        return error_set(err, ERROR_INTERNAL, "packing %s", item.path);
    return 0;
}

/* Appends what the image has at `path`, if anything. Docker follows no link at its end. */
static int fetch(const struct furnishing *furnishing, const char *path, int links_left,
                 struct buf *contents, struct error *err)
{
    auto_buf struct buf query = BUF(KIB), packed = BUF(FILE_MAX);
    buf_printf(&query, "/containers/%s/archive?path=", docker_name(furnishing->info->id).text);
    text_percent_encode(&query, path);
    if (engine_exchange(&(struct engine_request){.method = "GET"}, buf_str(&query), &packed, err) <
        0)
        return err->kind == ERROR_NOT_FOUND ? 0 : -1;

    struct archive_entry *entry;
    AUTO(release_tar) struct archive *tar = archive_read_new();
    if (!tar || archive_read_support_format_tar(tar) != ARCHIVE_OK ||
        archive_read_open_memory(tar, buf_str(&packed), packed.len) != ARCHIVE_OK ||
        archive_read_next_header(tar, &entry) < ARCHIVE_WARN)
        return error_set(err, ERROR_INTERNAL, "Docker's archive of %s cannot be read", path);

    const char *target = archive_entry_symlink(entry);
    if (target && links_left > 0) {
        char next[PATH_MAX];
        int kept = target[0] == '/' ? 0 : (int)(strrchr(path, '/') - path) + 1;
        text_format(next, sizeof next, "%.*s%s", kept, path, target);
        return fetch(furnishing, next, links_left - 1, contents, err);
    }
    char *room = buf_reserve(contents, packed.len);
    la_ssize_t len = room ? archive_read_data(tar, room, packed.len) : -1;
    if (len < 0)
        return error_set(err, ERROR_INTERNAL, "Docker's archive of %s cannot be read", path);
    buf_commit(contents, (size_t)len);
    return 0;
}

/* Writes the file afresh, with `first` ahead of what it held. */
static int rewrite(const struct furnishing *furnishing, struct item item, const char *first,
                   struct error *err)
{
    auto_buf struct buf contents = BUF(2 * FILE_MAX);
    buf_add_str(&contents, first);
    return fetch(furnishing, item.path, 8, &contents, err) < 0
               ? -1
               : add(furnishing, item, &contents, err);
}

static int pack(const struct furnishing *furnishing, int64_t uid, int64_t gid, struct error *err)
{
    static const char *const directories[] = {CONTAINER_HOME, "/code", "/work", "/workspace"};
    const struct buf empty = BUF(0);
    for (size_t i = 0; i < COUNT(directories); i++)
        if (add(furnishing, (struct item){directories[i], S_IFDIR | 0755, uid, gid}, &empty, err) <
            0)
            return -1;

    /* Of two entries with one name or one number, programs take the first. */
    char account[128], group[64];
    text_format(account, sizeof account, DEFAULT_USER ":x:%jd:%jd::" CONTAINER_HOME ":/bin/bash\n",
                (intmax_t)uid, (intmax_t)gid);
    text_format(group, sizeof group, DEFAULT_USER ":x:%jd:\n", (intmax_t)gid);
    const mode_t mode = S_IFREG | 0644;
    if (rewrite(furnishing, (struct item){"/etc/passwd", mode, 0, 0}, account, err) < 0 ||
        rewrite(furnishing, (struct item){"/etc/group", mode, 0, 0}, group, err) < 0 ||
        rewrite(furnishing, (struct item){GUEST_BUNDLE, mode, uid, gid}, "", err) < 0)
        return -1;
    return add(furnishing, (struct item){GUEST_ADDED_AUTHORITIES, mode, uid, gid}, &empty, err);
}

int docker_furnish(const struct sandbox_info *info, const struct lending *lending,
                   struct error *err)
{
    auto_buf struct buf packed = BUF(8 * FILE_MAX), path = BUF(KIB), answer = BUF(MIB);
    AUTO(release_tar) struct archive *tar = archive_write_new();
    if (!tar || archive_write_set_format_pax_restricted(tar) != ARCHIVE_OK ||
        archive_write_open(tar, &packed, NULL, collect, NULL) != ARCHIVE_OK)
        return error_no_memory(err);
    if (pack(&(struct furnishing){info, tar}, lending->uid, lending->gid, err) < 0)
        return -1;
    if (archive_write_close(tar) != ARCHIVE_OK || packed.failed)
        return error_no_memory(err);

    buf_printf(&path, "/containers/%s/archive?path=/", docker_name(info->id).text);
    const struct engine_request request = {
        .method = "PUT", .type = "application/x-tar", .body = {packed.data, packed.len}};
    return engine_exchange(&request, buf_str(&path), &answer, err);
}
