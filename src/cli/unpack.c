#include "cli/unpack.h"

#include <archive.h>
#include <archive_entry.h>
#include <limits.h>

#include "base/file.h"
#include "base/notice.h"
#include "base/random.h"
#include "base/text.h"

#define CHUNK (64 * KIB)

DEFINE_RELEASE(release_reader, struct archive *, archive_read_free)

/* An entry's place: a name with no slash in it, in a directory that is open. */
struct place {
    int parent;
    const char *name;
    char path[PATH_MAX];
};

static void place_close(struct place *place)
{
    fd_close(&place->parent);
}

static int stream_failure(struct archive *archive, struct error *err)
{
    const char *reason = archive_error_string(archive);
    return error_set(err, ERROR_CLOSED, "receiving the files: %s",
                     reason ? reason : "the archive is damaged");
}

static bool climbs(const char *steps)
{
    for (const char *dots = steps; (dots = strstr(dots, "/..")); dots++)
        if (dots[3] == '/' || dots[3] == '\0')
            return true;
    return false;
}

/* The kernel refuses any link on the way, whether this archive made it or it was there before.
 * ".." is refused here, since it could reach the rest of `dir` while staying beneath that. */
static int place_open(const struct unpack *unpack, const char *claimed, struct place *place,
                      struct error *err)
{
    const char *below = claimed ? text_after(claimed, unpack->top) : NULL;
    if (!below || (*below && *below != '/') || climbs(below))
        return error_set(err, ERROR_FORBIDDEN, "the sandbox sent '%s', which is outside the copy",
                         claimed ? claimed : "");
    if (!text_format(place->path, sizeof place->path, "./%s%s", unpack->name, below))
        return error_set(err, ERROR_INVALID, "the sandbox sent a path that is too long");

    for (size_t len = strlen(place->path); place->path[len - 1] == '/';)
        place->path[--len] = '\0';
    char *slash = strrchr(place->path, '/');
    *slash = '\0';
    place->parent = file_open_beneath(unpack->dir, place->path, O_PATH | O_DIRECTORY, 0);
    *slash = '/';
    place->name = slash + 1;
    if (place->parent < 0 && errno == ELOOP)
        return error_set(err, ERROR_FORBIDDEN, "not writing %s through a link", place->path + 2);
    return place->parent < 0 ? error_path(err, "writing %s", place->path + 2) : 0;
}

static int make_directory(const struct place *place, mode_t mode, struct error *err)
{
    struct stat status;
    if (mkdirat(place->parent, place->name, mode | S_IRWXU) == 0)
        return 0;
    if (errno != EEXIST || fstatat(place->parent, place->name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return error_path(err, "making the directory %s", place->path + 2);
    if (!S_ISDIR(status.st_mode))
        return error_set(err, ERROR_EXISTS, "cannot replace the %s %s with a directory",
                         S_ISLNK(status.st_mode) ? "link" : "file", place->path + 2);
    return 0;
}

static int draft_file(struct archive *archive, struct archive_entry *entry,
                      const struct place *place, const char *draft, struct error *err)
{
    auto_fd int fd = file_open_beneath(place->parent, draft, O_WRONLY | O_CREAT | O_EXCL,
                                       archive_entry_perm(entry) & ACCESSPERMS);
    char bytes[CHUNK];
    ssize_t len = 1;
    while (fd >= 0 && (len = archive_read_data(archive, bytes, sizeof bytes)) > 0 &&
           file_write_all(fd, bytes, (size_t)len) == 0)
        continue;
    if (len != 0)
        return len < 0 ? stream_failure(archive, err)
                       : error_path(err, "writing %s", place->path + 2);

    const struct timespec times[] = {{.tv_nsec = UTIME_OMIT}, {archive_entry_mtime(entry), 0}};
    futimens(fd, times); /* not every filesystem can, and the copy is good without it */
    return 0;
}

static int draft_link(const struct unpack *unpack, struct archive_entry *entry,
                      const struct place *place, const char *draft, struct error *err)
{
    AUTO(place_close) struct place original = {.parent = -1};
    const char *hard = archive_entry_hardlink(entry), *soft = archive_entry_symlink(entry);
    if (hard && place_open(unpack, hard, &original, err) < 0)
        return -1;
    if ((hard ? linkat(original.parent, original.name, place->parent, draft, 0)
              : symlinkat(soft ? soft : "", place->parent, draft)) < 0)
        return error_path(err, "making the link %s", place->path + 2);
    return 0;
}

static int unpack_entry(const struct unpack *unpack, struct archive *archive,
                        struct archive_entry *entry, struct error *err)
{
    AUTO(place_close) struct place place = {.parent = -1};
    if (place_open(unpack, archive_entry_pathname(entry), &place, err) < 0)
        return -1;
    mode_t type = archive_entry_hardlink(entry) ? AE_IFLNK : archive_entry_filetype(entry);
    if (type == AE_IFDIR)
        return make_directory(&place, archive_entry_perm(entry) & ACCESSPERMS, err);
    if (type != AE_IFREG && type != AE_IFLNK) {
        notice("skipping %s: it is not a file, a directory or a link", place.path + 2);
        return 0;
    }

    /* Renaming replaces a link that is in the way, where opening would follow it. It also leaves
     * an old file whole if the new one is cut short. */
    char draft[24] = ".hutch-";
    random_text(draft + strlen(draft), 12, TEXT_LOWER);
    int result = type == AE_IFREG ? draft_file(archive, entry, &place, draft, err)
                                  : draft_link(unpack, entry, &place, draft, err);
    if (result == 0 && renameat(place.parent, draft, place.parent, place.name) < 0)
        result = error_path(err, "writing %s", place.path + 2);
    unlinkat(place.parent, draft, 0);
    return result;
}

int unpack_read(const struct unpack *unpack, int fd, struct error *err)
{
    AUTO(release_reader) struct archive *archive = archive_read_new();
    if (!archive)
        return error_no_memory(err);
    if (archive_read_support_format_tar(archive) || archive_read_open_fd(archive, fd, CHUNK))
        return stream_failure(archive, err);

    int result;
    struct archive_entry *entry;
    while ((result = archive_read_next_header(archive, &entry)) == ARCHIVE_OK)
        if (unpack_entry(unpack, archive, entry, err) < 0)
            return -1;
    if (result != ARCHIVE_EOF)
        return stream_failure(archive, err);

    /* The sender pads the archive, and would take a closed pipe for a failure. */
    for (char padding[4096]; read(fd, padding, sizeof padding) > 0;)
        continue;
    return 0;
}
