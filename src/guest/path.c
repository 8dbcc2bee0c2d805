#include "guest/path.h"

#include "base/text.h"

static char start[PATH_MAX];

static bool append_part(struct path *path, const char *part, size_t len)
{
    size_t at = text_equal(path->text, "/") ? 0 : strlen(path->text);
    if (at + 1 + len >= sizeof path->text)
        return false;
    return text_format(path->text + at, sizeof path->text - at, "/%.*s", (int)len, part);
}

bool path_append(struct path *path, const char *name)
{
    return append_part(path, name, strlen(name));
}

static bool follow(struct path *path, const char *steps)
{
    for (size_t len; *steps; steps += len + (steps[len] == '/')) {
        len = strcspn(steps, "/");
        if (len == 2 && text_after(steps, "..")) {
            char *slash = strrchr(path->text, '/');
            slash[slash == path->text] = '\0';
        } else if (len > (size_t)(steps[0] == '.') && !append_part(path, steps, len)) {
            return false;
        }
    }
    return true;
}

int path_start_here(struct error *err)
{
    /* Staying in it would keep its file system from being unmounted. */
    if (!getcwd(start, sizeof start) || chdir("/") < 0)
        return error_system(err, "finding the working directory");
    return 0;
}

int path_resolve(const struct account *account, const char *given, struct path *path,
                 struct error *err)
{
    const char *steps = given ? given : "";
    if (steps[0] == '~' && steps[1] && steps[1] != '/')
        return error_set(err, ERROR_INVALID, "cannot expand another user's home in '%s'", given);

    const char *base = start[0] && steps[0] != '~' ? start : account->home;
    text_format(path->text, sizeof path->text, "/");
    if ((steps[0] != '/' && !follow(path, base)) || !follow(path, steps + (steps[0] == '~')))
        return error_set(err, ERROR_INVALID, "the path is longer than %d bytes", PATH_MAX - 1);
    return 0;
}

const char *path_name(const struct path *path)
{
    const char *name = strrchr(path->text, '/') + 1;
    return *name ? name : ".";
}

bool path_is_kernels(const struct path *path)
{
    static const char *const trees[] = {"/dev", "/proc", "/sys"};
    for (size_t i = 0; i < COUNT(trees); i++)
        if (text_is_within(path->text, trees[i]))
            return true;
    return false;
}

int path_open(int dir, const char *path, int flags)
{
    int fd = file_open(dir, path, flags, 0644, RESOLVE_NO_MAGICLINKS);
    /* A command that is about to start may have lost openat2 (see modes.c). It holds no connection
     * for such a link to lead to. */
    return fd < 0 && errno == ENOSYS ? openat(dir, path, flags | O_CLOEXEC, 0644) : fd;
}

bool path_is_directory(const struct path *path)
{
    auto_fd int dir = path_open(AT_FDCWD, path->text, O_PATH | O_DIRECTORY);
    return dir >= 0;
}

int path_open_directory(const struct path *path, struct error *err)
{
    int dir = path_open(AT_FDCWD, path->text, O_PATH | O_DIRECTORY);
    if (dir < 0 && errno == ENOTDIR)
        return error_set(err, ERROR_INVALID, "%s is not a directory", path->text);
    return dir < 0 ? error_path(err, "opening the directory %s", path->text) : dir;
}

int path_make_directory(int dir, const char *name, const struct account *owner)
{
    if (mkdirat(dir, name, 0755) < 0)
        return -1;
    return account_is_fixed() ? 0
                              : fchownat(dir, name, owner->uid, owner->gid, AT_SYMLINK_NOFOLLOW);
}

int path_open_parent(const struct path *path, const struct account *owner, struct error *err)
{
    struct path parent = *path;
    follow(&parent, "..");
    int found = path_open_directory(&parent, err);
    if (found >= 0 || !owner || err->kind != ERROR_NOT_FOUND)
        return found;

    auto_fd int dir = path_open(AT_FDCWD, "/", O_PATH);
    for (char *rest = parent.text + 1, *name; dir >= 0 && (name = strsep(&rest, "/"));) {
        auto_fd int above = fd_take(&dir);
        if (path_make_directory(above, name, owner) == 0 || errno == EEXIST)
            dir = path_open(above, name, O_PATH | O_DIRECTORY);
    }
    return dir < 0 ? error_path(err, "making the directories above %s", path->text) : fd_take(&dir);
}
