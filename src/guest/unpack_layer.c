#include "guest/unpack.h"

#include "base/text.h"
#include "guest/extract.h"

#include <search.h>

#define WHITEOUT ".wh."
#define OPAQUE WHITEOUT WHITEOUT ".opq"

static const struct account root = {.home = "/"};

static int compare_paths(const void *a, const void *b)
{
    return strcmp(a, b);
}

static int note_made(void **made, struct path path, struct error *err)
{
    for (; *path.text && !tfind(path.text, made, compare_paths); *strrchr(path.text, '/') = '\0') {
        char *kept = strdup(path.text);
        if (!kept || !tsearch(kept, made, compare_paths))
            return error_no_memory(err); /* NOLINT(clang-analyzer-unix.Malloc) */
    }
    return 0;
}

static int hide_contents(void **made, struct path *dir, struct error *err);

/* A whiteout hides only what came from earlier layers, wherever in its own layer it comes. */
static int hide(void **made, struct path *dir, int dir_fd, const char *name, struct error *err)
{
    size_t dir_len = strlen(dir->text);
    if (!*name || text_equal(name, ".") || text_equal(name, "..") || !path_append(dir, name))
        return error_set(err, ERROR_INVALID, "the layer has a malformed whiteout in %s", dir->text);

    struct stat status;
    int result = 0;
    if (fstatat(dir_fd, name, &status, AT_SYMLINK_NOFOLLOW) < 0 || path_is_kernels(dir))
        result = 0;
    else if (!tfind(dir->text, made, compare_paths))
        result = file_remove_tree(dir_fd, name, err);
    else if (S_ISDIR(status.st_mode))
        result = hide_contents(made, dir, err);
    dir->text[dir_len] = '\0';
    return result;
}

static int hide_contents(void **made, struct path *dir, struct error *err)
{
    auto_fd int fd = path_open(AT_FDCWD, dir->text, O_PATH | O_DIRECTORY);
    auto_dir DIR *listing = file_list(fd);
    for (const char *name; listing && (name = file_next_name(listing));)
        if (hide(made, dir, fd, name, err) < 0)
            return -1;
    return 0;
}

static int take_whiteout(void **made, const struct path *path, struct error *err)
{
    struct path dir = *path;
    char *slash = strrchr(dir.text, '/');
    slash[slash == dir.text] = '\0';
    if (text_equal(path_name(path), OPAQUE))
        return note_made(made, dir, err) < 0 ? -1 : hide_contents(made, &dir, err);
    auto_fd int fd = path_open(AT_FDCWD, dir.text, O_PATH | O_DIRECTORY);
    return hide(made, &dir, fd, path_name(path) + strlen(WHITEOUT), err);
}

static int take_entry(struct archive *archive, struct archive_entry *entry, void *made,
                      struct error *err)
{
    struct path path, target;
    const char *link = archive_entry_hardlink(entry);
    if (tar_read_name(archive_entry_pathname(entry), &path, err) < 0 ||
        (link && tar_read_name(link, &target, err) < 0))
        return -1;
    if (text_equal(path.text, "/") || path_is_kernels(&path))
        return 0;
    if (text_after(path_name(&path), WHITEOUT))
        return take_whiteout(made, &path, err);
    if (note_made(made, path, err) < 0)
        return -1;
    return extract_entry(archive, entry, &path, link ? &target : NULL, &root, err);
}

int unpack_layer(struct job *job, struct error *err)
{
    void *made = NULL; /* by this layer: a tree of paths */
    return tar_receive(job, take_entry, &made, err);
}
