#include "guest/unpack.h"

#include "base/file.h"
#include "base/text.h"
#include "guest/extract.h"

#include <archive_entry.h>
#include <search.h>
#include <sys/stat.h>

#define WHITEOUT ".wh."
#define OPAQUE WHITEOUT WHITEOUT ".opq"

struct unpacking {
    struct job *job;
    struct archive *archive;
    bool all_received;
    struct account owner;

    void *made; /* by this layer: a tree of paths */

    struct path source; /* the part of the archive that is copied */
    bool into_directory;
    int64_t mode; /* for all of it, or -1 */
    size_t count;

    struct path aside; /* where each file is made, in a restore */
    bool replaces;
    struct error failure; /* the first */
};

typedef int entry_handler(struct unpacking *unpacking, struct archive_entry *entry,
                          struct error *err);

static const struct account root = {.home = "/"};

static la_ssize_t receive(struct archive *archive, void *context, const void **bytes)
{
    struct unpacking *unpacking = context;
    struct error err;
    struct frame frame;
    if (unpacking->all_received)
        return 0;
    if (channel_receive(unpacking->job->gateway, &frame, WAIT_FOREVER, &err) < 0)
        return -1;
    unpacking->all_received = frame.type != FRAME_DATA;
    *bytes = frame_bytes(&frame, FIELD_BYTES).value;
    return (la_ssize_t)frame_bytes(&frame, FIELD_BYTES).len;
}

/* The process ends after this, and so frees nothing. A warning is of a name that is not ASCII. */
static int unpack(struct unpacking *unpacking, entry_handler *handle, struct error *err)
{
    struct archive *archive = unpacking->archive = archive_read_new();
    if (!archive)
        return error_no_memory(err);
    archive_read_support_filter_gzip(archive);
    archive_read_support_filter_zstd(archive);
    archive_read_support_format_empty(archive);
    archive_read_support_format_tar(archive);

    struct archive_entry *entry;
    int result = archive_read_open(archive, unpacking, NULL, receive, NULL);
    while (result == ARCHIVE_OK || result == ARCHIVE_WARN) {
        result = archive_read_next_header(archive, &entry);
        if ((result == ARCHIVE_OK || result == ARCHIVE_WARN) && handle(unpacking, entry, err) < 0)
            return -1;
    }
    if (result != ARCHIVE_EOF)
        return extract_blame(archive, err);
    for (const void *padding; receive(archive, unpacking, &padding) > 0;)
        continue;
    return 0;
}

/* From the archive's own root, above which ".." cannot lead. */
static int read_name(const char *name, struct path *path, struct error *err)
{
    char rooted[PATH_MAX];
    if (!name || !text_format(rooted, sizeof rooted, "/%s", name))
        return error_set(err, ERROR_INVALID, "the archive has an entry whose name cannot be used");
    return path_resolve(&root, rooted, path, err);
}

/* What follows `above` in `path`: nothing, or something that starts with '/'. Else NULL. */
static const char *beneath(const char *above, const struct path *path)
{
    const char *rest = text_equal(above, "/") ? path->text : text_after(path->text, above);
    return rest && (!*rest || *rest == '/') ? rest : NULL;
}

static int compare_paths(const void *a, const void *b)
{
    return strcmp(a, b);
}

static int note_made(struct unpacking *unpacking, struct path path, struct error *err)
{
    for (; *path.text && !tfind(path.text, &unpacking->made, compare_paths);
         *strrchr(path.text, '/') = '\0') {
        char *kept = strdup(path.text);
        if (!kept || !tsearch(kept, &unpacking->made, compare_paths))
            return error_no_memory(err); /* NOLINT(clang-analyzer-unix.Malloc) */
    }
    return 0;
}

static int hide_contents(struct unpacking *unpacking, struct path *dir, struct error *err);

/* A whiteout hides only what came from earlier layers, wherever in its own layer it comes. */
static int hide(struct unpacking *unpacking, struct path *dir, int dir_fd, const char *name,
                struct error *err)
{
    size_t dir_len = strlen(dir->text);
    if (!*name || text_equal(name, ".") || text_equal(name, "..") || !path_append(dir, name))
        return error_set(err, ERROR_INVALID, "the layer has a malformed whiteout in %s", dir->text);

    struct stat status;
    int result = 0;
    if (fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || path_is_kernels(dir))
        result = 0;
    else if (!tfind(dir->text, &unpacking->made, compare_paths))
        result = file_remove_tree(dir_fd, name, err);
    else if (S_ISDIR(status.st_mode))
        result = hide_contents(unpacking, dir, err);
    dir->text[dir_len] = '\0';
    return result;
}

static int hide_contents(struct unpacking *unpacking, struct path *dir, struct error *err)
{
    auto_fd int fd = path_open(AT_FDCWD, dir->text, O_PATH | O_DIRECTORY);
    auto_dir DIR *listing = file_list(fd);
    for (const char *name; listing && (name = file_next_name(listing));)
        if (hide(unpacking, dir, fd, name, err) < 0)
            return -1;
    return 0;
}

static int take_whiteout(struct unpacking *unpacking, const struct path *path, struct error *err)
{
    struct path dir = *path;
    char *slash = strrchr(dir.text, '/');
    slash[slash == dir.text] = '\0';
    if (text_equal(path_name(path), OPAQUE))
        return note_made(unpacking, dir, err) < 0 ? -1 : hide_contents(unpacking, &dir, err);
    auto_fd int fd = path_open(AT_FDCWD, dir.text, O_PATH | O_DIRECTORY);
    return hide(unpacking, &dir, fd, path_name(path) + strlen(WHITEOUT), err);
}

static int take_from_layer(struct unpacking *unpacking, struct archive_entry *entry,
                           struct error *err)
{
    struct path path, target;
    const char *link = archive_entry_hardlink(entry);
    if (read_name(archive_entry_pathname(entry), &path, err) < 0 ||
        (link && read_name(link, &target, err) < 0))
        return -1;
    if (text_equal(path.text, "/") || path_is_kernels(&path))
        return 0;
    if (text_after(path_name(&path), WHITEOUT))
        return take_whiteout(unpacking, &path, err);
    if (note_made(unpacking, path, err) < 0)
        return -1;
    return extract_entry(unpacking->archive, entry, &path, link ? &target : NULL, &root, err);
}

int unpack_layer(struct job *job, struct error *err)
{
    return unpack(&(struct unpacking){.job = job}, take_from_layer, err);
}

static bool is_directory(const struct path *path)
{
    auto_fd int dir = path_open(AT_FDCWD, path->text, O_PATH | O_DIRECTORY);
    return dir >= 0;
}

/* As in a Dockerfile: a directory's contents are copied and not the directory, and a file goes
 * inside the destination if that is a directory. Returns 0 for what is not part of the source. */
static int place(const struct unpacking *unpacking, const char *name, bool is_dir,
                 struct path *path, struct error *err)
{
    struct path given;
    if (read_name(name, &given, err) < 0)
        return -1;
    const char *rest = beneath(unpacking->source.text, &given);
    if (!rest)
        return 0;

    *path = unpacking->job->path;
    const char *more = *rest                                  ? rest + 1
                       : !is_dir && unpacking->into_directory ? path_name(&given)
                                                              : "";
    if (*more && !path_append(path, more))
        return error_set(err, ERROR_INVALID, "the path for %s is too long", given.text + 1);
    return 1;
}

static int take_for_copy(struct unpacking *unpacking, struct archive_entry *entry,
                         struct error *err)
{
    struct path path, target;
    const char *link = archive_entry_hardlink(entry);
    bool is_dir = archive_entry_filetype(entry) == AE_IFDIR;
    int wanted = place(unpacking, archive_entry_pathname(entry), is_dir, &path, err);
    if (wanted <= 0)
        return wanted;
    if (link && place(unpacking, link, false, &target, err) <= 0)
        return error_set(err, ERROR_INVALID, "%s is a hard link to what is not copied", path.text);

    unpacking->count++;
    if (is_directory(&path)) /* it keeps its owner and its mode */
        return is_dir ? 0
                      : error_set(err, ERROR_EXISTS,
                                  "%s is a directory, so no file can be copied "
                                  "over it",
                                  path.text);
    archive_entry_set_uid(entry, unpacking->owner.uid);
    archive_entry_set_gid(entry, unpacking->owner.gid);
    if (unpacking->mode >= 0)
        archive_entry_set_perm(entry, (mode_t)unpacking->mode);
    return extract_entry(unpacking->archive, entry, &path, link ? &target : NULL, &unpacking->owner,
                         err);
}

/* An empty directory gives way too. */
static int move_into_place(const struct unpacking *unpacking, const struct path *path,
                           struct error *err)
{
    auto_fd int parent = path_open_parent(path, &unpacking->owner, err);
    if (parent < 0)
        return -1;
    (void)unlinkat(parent, path_name(path), AT_REMOVEDIR);
    return renameat(AT_FDCWD, unpacking->aside.text, parent, path_name(path)) < 0
               ? error_path(err, "making it")
               : 0;
}

static int take_for_restore(struct unpacking *unpacking, struct archive_entry *entry,
                            struct error *err)
{
    struct path path;
    struct stat status;
    bool is_dir = archive_entry_filetype(entry) == AE_IFDIR;
    if (place(unpacking, archive_entry_pathname(entry), is_dir, &path, err) < 0)
        return -1;
    if (lstat(path.text, &status) == 0 && (!unpacking->replaces || (is_dir && is_directory(&path))))
        return 0;

    archive_entry_set_uid(entry, unpacking->owner.uid);
    archive_entry_set_gid(entry, unpacking->owner.gid);
    if (extract_entry(unpacking->archive, entry, is_dir ? &path : &unpacking->aside, NULL,
                      &unpacking->owner, err) == 0 &&
        (is_dir || move_into_place(unpacking, &path, err) == 0))
        return 0;
    unlink(unpacking->aside.text);
    error_prefix(err, "%s", path.text);
    if (!unpacking->failure.message[0])
        unpacking->failure = *err;
    return 0;
}

static int restore(struct job *job, struct error *err)
{
    struct unpacking unpacking = {.job = job,
                                  .owner = job->account,
                                  .source = {"/"},
                                  .replaces = frame_int(job->request, GUEST_FORCE, false)};
    if (read_name(frame_str(job->request, GUEST_TARGET), &unpacking.aside, err) < 0 ||
        unpack(&unpacking, take_for_restore, err) < 0)
        return -1;
    *err = unpacking.failure;
    return err->message[0] ? -1 : 0;
}

int unpack_copy(struct job *job, struct error *err)
{
    if (frame_str(job->request, GUEST_TARGET))
        return restore(job, err);

    const char *owner = frame_str(job->request, GUEST_OWNER);
    const struct field destination = frame_bytes(job->request, GUEST_PATH);
    struct unpacking unpacking = {
        .job = job,
        .owner = job->account,
        .into_directory = is_directory(&job->path) ||
                          (destination.len > 0 && destination.value[destination.len - 1] == '/'),
        .mode = frame_int(job->request, GUEST_MODE, -1),
    };
    if (read_name(frame_str(job->request, GUEST_NAME), &unpacking.source, err) < 0 ||
        (owner && account_find_owner(owner, &unpacking.owner, err) < 0) ||
        unpack(&unpacking, take_for_copy, err) < 0)
        return -1;
    return unpacking.count > 0 ? 0 : error_set(err, ERROR_INVALID, "the source matches no file");
}
