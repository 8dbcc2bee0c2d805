#include "cli/pack.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <fts.h>
#include <limits.h>

#include "base/buf.h"
#include "base/notice.h"

#define CHUNK (64 * KIB)

DEFINE_RELEASE(release_writer, struct archive *, archive_write_free)
DEFINE_RELEASE(release_entry, struct archive_entry *, archive_entry_free)
DEFINE_RELEASE(release_walk, FTS *, fts_close)

static int stream_failure(struct archive *archive, struct error *err)
{
    return error_set(err, archive_errno(archive) == EPIPE ? ERROR_CLOSED : ERROR_INTERNAL,
                     "sending the files: %s", archive_error_string(archive));
}

static int add_contents(struct archive *archive, int fd, const FTSENT *file, struct error *err)
{
    char bytes[CHUNK];
    for (off_t left = file->fts_statp->st_size; left > 0;) {
        ssize_t len = read(fd, bytes, MIN((size_t)left, sizeof bytes));
        if (len < 0)
            return error_path(err, "reading %s", file->fts_path);
        if (len == 0)
            return error_set(err, ERROR_INTERNAL, "%s shrank as it was read", file->fts_path);
        if (archive_write_data(archive, bytes, (size_t)len) != len)
            return stream_failure(archive, err);
        left -= len;
    }
    return 0;
}

static int add_file(struct archive *archive, const struct pack *pack, const FTSENT *file,
                    struct error *err)
{
    char target[PATH_MAX] = "";
    auto_fd int fd = -1;
    if ((file->fts_info == FTS_SL && readlink(file->fts_path, target, sizeof target - 1) < 0) ||
        (file->fts_info == FTS_F &&
         (fd = open(file->fts_path, O_RDONLY | O_NOFOLLOW | O_CLOEXEC)) < 0))
        return error_path(err, "reading %s", file->fts_path);

    auto_buf struct buf name = BUF(2 * (size_t)PATH_MAX);
    const char *below = file->fts_path + strlen(pack->path);
    buf_printf(&name, "%s%s%s", pack->name, *below && *below != '/' ? "/" : "", below);
    AUTO(release_entry) struct archive_entry *entry = archive_entry_new();
    if (!entry || name.failed)
        return error_no_memory(err);
    archive_entry_copy_stat(entry, file->fts_statp);
    archive_entry_copy_pathname(entry, name.data);
    archive_entry_copy_symlink(entry, *target ? target : NULL);
    archive_entry_set_perm(entry, file->fts_statp->st_mode & ACCESSPERMS);
    archive_entry_set_uid(entry, pack->uid);
    archive_entry_set_gid(entry, pack->gid);
    if (archive_write_header(archive, entry) != ARCHIVE_OK)
        return stream_failure(archive, err);
    return fd < 0 ? 0 : add_contents(archive, fd, file, err);
}

static int add_tree(struct archive *archive, const struct pack *pack, struct error *err)
{
    char *const tops[] = {(char *)pack->path, NULL};
    AUTO(release_walk) FTS *walk = fts_open(tops, FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    for (const FTSENT *file; walk && (errno = 0, file = fts_read(walk));) {
        int kind = file->fts_info;
        if (kind == FTS_DNR || kind == FTS_ERR || kind == FTS_NS) {
            errno = file->fts_errno;
            return error_path(err, "reading %s", file->fts_path);
        }
        if (kind == FTS_D && file->fts_level == FTS_ROOTLEVEL && pack->without_top)
            continue;
        if (kind == FTS_F || kind == FTS_D || kind == FTS_SL) {
            if (add_file(archive, pack, file, err) < 0)
                return -1;
        } else if (kind != FTS_DP) {
            notice("skipping %s: it is not a file, a directory or a link", file->fts_path);
        }
    }
    return errno ? error_path(err, "reading %s", pack->path) : 0;
}

int pack_write(const struct pack *pack, int fd, struct error *err)
{
    AUTO(release_writer) struct archive *archive = archive_write_new();
    if (!archive)
        return error_no_memory(err);
    /* GNU's format takes names as bytes, where pax would convert them by the locale. */
    if (archive_write_set_format_gnutar(archive) ||
        archive_write_set_bytes_per_block(archive, CHUNK) ||
        archive_write_set_bytes_in_last_block(archive, 1) || archive_write_open_fd(archive, fd))
        return stream_failure(archive, err);
    if (add_tree(archive, pack, err) < 0)
        return -1;
    return archive_write_close(archive) ? stream_failure(archive, err) : 0;
}
