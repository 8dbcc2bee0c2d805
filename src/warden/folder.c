#include "warden/folder.h"

#include "base/file.h"
#include "base/log.h"
#include "warden/mounts.h"
#include "warden/range.h"

#include <pwd.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#define FIRST_PERSON 1000
#define NOBODY 65534

/* Writing in these would be as good as being root on the host. */
static const char *const system_trees[] = {"/boot", "/dev", "/etc",       "/proc",
                                           "/sys",  "/usr", "/var/spool", "/var/lib/dpkg"};

/* Beside hooks and config, these hold more of the same. */
static const char *const run_by_git[] = {"hooks",     "config",  "config.worktree",
                                         "commondir", "modules", "worktrees"};

int folder_prepare(struct warden *warden, const struct frame *request, struct error *err)
{
    warden->has_roots = frame_int(request, WARDEN_HAS_ROOTS, false);
    warden->roots = BUF(FRAME_MAX);
    frame_foreach (request, WARDEN_ROOT, root) {
        struct stat status;
        buf_add(&warden->roots, root.value, root.len + 1);
        if (stat(root.value, &status) < 0 || !S_ISDIR(status.st_mode))
            log_warning("mounts.roots has %s, which is not a folder%s", root.value,
                        strchr(root.value, '*')
                            ? ": a root takes no wildcard, and covers all beneath it"
                            : "");
    }
    return buf_check(&warden->roots, "mounts.roots", err);
}

/* By identity and not by name, so that no link or bind mount disguises one. Whether `inner` is
 * `outer`, or lies beneath it. */
static bool lies_in(int inner, const struct stat *outer)
{
    struct stat here, below = {0};
    for (auto_fd int dir = openat(inner, ".", O_PATH | O_CLOEXEC); fstat(dir, &here) == 0;) {
        if (here.st_dev == outer->st_dev && here.st_ino == outer->st_ino)
            return true;
        if (here.st_dev == below.st_dev && here.st_ino == below.st_ino)
            break;
        below = here;
        auto_fd int child = fd_take(&dir);
        dir = openat(child, "..", O_PATH | O_CLOEXEC);
    }
    return false;
}

static bool is_inside(int folder, const char *path)
{
    struct stat outer;
    return stat(path, &outer) == 0 && lies_in(folder, &outer);
}

static bool holds(const struct stat *folder, const char *path)
{
    auto_fd int inner = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return lies_in(inner, folder);
}

/* Accounts from a directory service may not be listed, so the folder's owner is asked after too. */
static bool holds_a_home(const struct stat *folder, const char *path)
{
    const char *in_home = text_after(path, "/home/");
    const struct passwd *account = getpwuid(folder->st_uid);
    if ((in_home && !strchr(in_home, '/')) || holds(folder, "/home"))
        return true;

    setpwent();
    for (account = account ? account : getpwent(); account; account = getpwent())
        if ((account->pw_uid == 0 ||
             (account->pw_uid >= FIRST_PERSON && account->pw_uid != NOBODY)) &&
            holds(folder, account->pw_dir))
            return true;
    return false;
}

static const char *objection(const struct warden *warden, int folder, const struct stat *status,
                             const char *path, bool read_only)
{
    if (holds(status, "/"))
        return "it is the host's root";
    if (holds_a_home(status, path) || holds(status, warden->home))
        return "it is or holds a whole home directory: choose a folder inside";
    if (is_inside(folder, ".") || holds(status, ".") || is_inside(folder, "layers") ||
        holds(status, "layers") || is_inside(folder, SHARED_DIR) || holds(status, SHARED_DIR))
        return "it is part of the server's state directory, or holds that";
    if (!read_only && (strstr(path, "/.git/") || text_equal(strrchr(path, '/'), "/.git")))
        return "git on the host runs what is in there: mount it read-only";
    if (!read_only && warden->is_rootless && status->st_uid != 0)
        return "the server runs without root, and its user does not own it: mount it read-only";

    struct statvfs mount;
    if (!read_only && (fstatvfs(folder, &mount) < 0 || (mount.f_flag & ST_RDONLY)))
        return "it is read-only on the host: mount it read-only";

    for (size_t at = 0; at < warden->roots.len; at += strlen(warden->roots.data + at) + 1)
        if (is_inside(folder, warden->roots.data + at))
            return NULL;
    if (warden->has_roots)
        return warden->roots.len
                   ? "it is outside mounts.roots: add it to that setting, and restart the server"
                   : "mounts.roots is empty, which allows no folder: add this one or remove the "
                     "setting, and restart the server";

    /* A read-only mount does not stop a connection to a socket. */
    if (is_inside(folder, "/run"))
        return "the host's services have their sockets there: list it in mounts.roots if you must";
    for (size_t i = 0; i < COUNT(system_trees) && !read_only; i++)
        if (is_inside(folder, system_trees[i]) || holds(status, system_trees[i]))
            return "it is part of the host's system: mount it read-only, or list it in "
                   "mounts.roots";
    return NULL;
}

/* What is missing could not be covered, and the sandbox would make it. */
static int complete_repository(int folder, const struct stat *owner, struct error *err)
{
    auto_fd int git = file_open_beneath(folder, ".git", O_PATH | O_DIRECTORY, 0);
    if (git < 0)
        return 0;
    static const struct {
        const char *name;
        mode_t mode;
    } needed[] = {{"hooks", S_IFDIR | 0755}, {"config", S_IFREG | 0644}};
    for (size_t i = 0; i < COUNT(needed); i++) {
        const char *name = needed[i].name;
        int made = S_ISDIR(needed[i].mode) ? mkdirat(git, name, needed[i].mode)
                                           : mknodat(git, name, needed[i].mode, 0);
        if (made == 0 ? fchownat(git, name, owner->st_uid, owner->st_gid, AT_SYMLINK_NOFOLLOW) < 0
                      : errno != EEXIST && errno != EROFS)
            return error_system(err, "making .git/%s", name);
    }
    return 0;
}

/* See loan.h. From a user namespace, no mount may show what another covers. */
static int mount_unmapped(int folder, const char *path, unsigned attributes, struct error *err)
{
    const struct stat the_user = {.st_uid = 0, .st_gid = 0};
    if (!(attributes & MOUNT_ATTR_RDONLY) && complete_repository(folder, &the_user, err) < 0)
        return -1;
    int mount = mounts_clone(folder, ".", attributes, -1, err);
    if (mount < 0 && errno == EINVAL)
        return error_set(err, ERROR_INVALID,
                         "the folder %s cannot be mounted: the server runs without root, and "
                         "something else is mounted inside it",
                         path);
    return mount;
}

int folder_open(const struct warden *warden, const char *path, bool read_only, struct stat *status,
                struct error *err)
{
    /* A sandbox that has the folder above could put a link in its place. */
    errno = EINVAL;
    auto_fd int folder =
        path[0] == '/' ? file_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0, RESOLVE_NO_SYMLINKS)
                       : -1;
    if (folder < 0 && errno == ELOOP)
        return error_set(err, ERROR_INVALID, "%s leads through a link: give its real path", path);
    if (folder < 0 || fstat(folder, status) < 0) {
        error_fill_errno(err, ERROR_INVALID, "the folder %s cannot be mounted", path);
        return -1;
    }

    char real[PATH_MAX] = "";
    if (readlink(file_fd_path(folder, NULL).text, real, sizeof real - 1) < 1)
        return error_system(err, "finding the real path of %s", path);
    const char *reason = objection(warden, folder, status, real, read_only);
    if (reason)
        return error_set(err, ERROR_INVALID, "the folder %s cannot be mounted: %s", path, reason);
    return fd_take(&folder);
}

int folder_mount(const struct warden *warden, const char *path, bool read_only, uid_t user,
                 gid_t group, struct error *err)
{
    struct stat status;
    auto_fd int folder = folder_open(warden, path, read_only, &status, err);
    if (folder < 0)
        return -1;

    const unsigned attributes =
        MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | (read_only ? MOUNT_ATTR_RDONLY : 0);
    if (warden->is_rootless)
        return mount_unmapped(folder, path, attributes, err);

    auto_fd int mapping = range_map(user, (struct id_map){status.st_uid, user, 1},
                                    (struct id_map){status.st_gid, group, 1}, err);
    if (mapping < 0 || (!read_only && complete_repository(folder, &status, err) < 0))
        return -1;
    int mount = mounts_clone(folder, ".", attributes, mapping, err);
    if (mount < 0 && err->kind == ERROR_UNSUPPORTED)
        return error_set(
            err, ERROR_INVALID,
            "the folder %s cannot be mounted: its file system cannot map ids, as ext4, "
            "XFS and btrfs can",
            path);
    return mount;
}

/* Returns 0 if there is no such entry. */
static int examine(int dir, const char *name, bool read_only, struct stat *status,
                   struct error *err)
{
    if (fstatat(dir, name, status, AT_SYMLINK_NOFOLLOW) < 0)
        return errno == ENOENT
                   ? 0
                   : error_system(err, "protecting %s in the folder's repository", name);
    if (S_ISLNK(status->st_mode))
        return error_set(err, ERROR_INVALID,
                         "the folder's %s%s is a link, so what git runs cannot be protected: mount "
                         "it read-only",
                         read_only ? ".git/" : "", name);
    return 1;
}

/* Nothing that is mounted on can be renamed or removed. */
static int pin(int dir, const char *name, bool read_only, struct error *err)
{
    struct stat status;
    int found = examine(dir, name, read_only, &status, err);
    if (found < 1)
        return found;
    unsigned attributes = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV |
                          (read_only || !S_ISDIR(status.st_mode) ? MOUNT_ATTR_RDONLY : 0);
    auto_fd int mount = mounts_clone(dir, name, attributes, -1, err);
    auto_fd int target = file_open_beneath(dir, name, O_PATH | O_NOFOLLOW, 0);
    return mount < 0 ? -1 : mounts_attach_at(mount, target, name, err);
}

int folder_guard_git(int folder, struct error *err)
{
    if (pin(folder, ".git", false, err) < 0)
        return -1;
    auto_fd int git = file_open_beneath(folder, ".git", O_PATH | O_DIRECTORY, 0);
    if (git < 0)
        return errno == ENOENT || errno == ENOTDIR ? 0
                                                   : error_system(err, "opening the folder's .git");

    for (size_t i = 0; i < COUNT(run_by_git); i++)
        if (pin(git, run_by_git[i], true, err) < 0)
            return -1;
    return 0;
}

static void put_place(struct channel *gateway, const char *path, bool read_only,
                      const struct stat *status)
{
    struct frame_writer place = frame_begin(&gateway->out, WARDEN_PLACE);
    frame_put_str(place, WARDEN_PATH, path);
    frame_put_int(place, WARDEN_READ_ONLY, read_only || !S_ISDIR(status->st_mode));
    frame_put_int(place, WARDEN_USER, status->st_uid);
    frame_put_int(place, WARDEN_GROUP, status->st_gid);
    frame_put_int(place, WARDEN_DEVICE, (int64_t)status->st_dev);
    frame_put_int(place, WARDEN_INODE, (int64_t)status->st_ino);
}

static int describe_repository(int folder, struct channel *gateway, struct error *err)
{
    struct stat status;
    int found = examine(folder, ".git", false, &status, err);
    if (found > 0)
        put_place(gateway, "/.git", false, &status);
    if (found < 1 || !S_ISDIR(status.st_mode))
        return MIN(found, 0);

    auto_fd int git = file_open_beneath(folder, ".git", O_PATH | O_DIRECTORY, 0);
    for (size_t i = 0; i < COUNT(run_by_git) && found >= 0; i++)
        if ((found = examine(git, run_by_git[i], true, &status, err)) > 0)
            put_place(gateway, SHORT_PATH("/.git/%s", run_by_git[i]), true, &status);
    return MIN(found, 0);
}

int folder_describe(const struct warden *warden, const struct frame *request,
                    struct channel *gateway, struct error *err)
{
    struct stat status;
    const char *path = frame_str(request, WARDEN_FOLDER);
    bool read_only = frame_int(request, WARDEN_READ_ONLY, true);
    auto_fd int folder = folder_open(warden, path ? path : "", read_only, &status, err);
    if (folder < 0 || (!read_only && complete_repository(folder, &status, err) < 0))
        return -1;
    put_place(gateway, "", read_only, &status);
    return read_only ? 0 : describe_repository(folder, gateway, err);
}
