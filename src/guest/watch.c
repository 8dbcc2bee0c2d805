#include "guest/watch.h"

#include <linux/magic.h>
#include <search.h>
#include <sys/inotify.h>
#include <sys/vfs.h>

#include "base/text.h"
#include "guest/entry.h"

static const struct {
    uint32_t mask;
    enum change change;
} changes[] = {
    {IN_CREATE | IN_MOVED_TO, CHANGE_CREATE},
    {IN_MODIFY, CHANGE_WRITE},
    {IN_DELETE | IN_DELETE_SELF, CHANGE_REMOVE},
    {IN_MOVED_FROM | IN_MOVE_SELF, CHANGE_RENAME},
    {IN_ATTRIB, CHANGE_CHMOD},
};

static int compare_ids(const void *id, const void *dir)
{
    return *(const int *)id - ((const struct watched_dir *)dir)->id;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(a, b);
}

static struct watched_dir *find_dir(const struct watch *watch, int id)
{
    return watch->dirs
               ? bsearch(&id, watch->dirs, watch->dir_count, sizeof *watch->dirs, compare_ids)
               : NULL;
}

static int open_entry(const struct watch *watch, const char *name, struct path *path)
{
    *path = watch->root;
    return text_equal(name, ".") || path_append(path, name) ? entry_open(AT_FDCWD, path->text) : -1;
}

static void report(const struct watch *watch, const char *name, enum change change, struct buf *out)
{
    struct frame_writer frame = frame_begin(out, GUEST_EVENT);
    frame_put_str(frame, GUEST_NAME, name);
    frame_put_int(frame, GUEST_CHANGE, change);

    struct path path;
    bool wanted = watch->with_entry && change != CHANGE_REMOVE && change != CHANGE_RENAME;
    auto_fd int fd = wanted ? open_entry(watch, name, &path) : -1;
    if (fd >= 0)
        entry_put(frame, fd, &path);
}

/* For what came into a new directory before it was watched. */
static void announce(struct watch *watch, const char *name, const struct stat *status,
                     struct buf *out)
{
    char *copy = strdup(name);
    char **slot = copy ? tsearch(copy, &watch->announced, compare_names) : NULL;
    if (!slot || *slot != copy)
        free(copy);

    report(watch, name, CHANGE_CREATE, out);
    if (S_ISREG(status->st_mode) && status->st_size > 0)
        report(watch, name, CHANGE_WRITE, out);
}

static bool take_announced(struct watch *watch, const char *name)
{
    char **slot = tfind(name, &watch->announced, compare_names);
    auto_free char *found = slot ? *slot : NULL;
    return found && tdelete(name, &watch->announced, compare_names);
}

static int add_dir(struct watch *watch, int fd, const char *name, struct error *err)
{
    uint32_t mask = IN_ONLYDIR | IN_EXCL_UNLINK;
    for (size_t i = 0; i < COUNT(changes); i++)
        mask |= changes[i].mask;
    int id = inotify_add_watch(watch->fd, file_fd_path(fd, NULL).text, mask);
    if (id < 0) {
        error_fill_errno(err, ERROR_LIMIT, "watching directory %zu of %s", watch->dir_count + 1,
                         watch->root.text);
        return -1;
    }

    struct watched_dir *dir = find_dir(watch, id), *grown;
    if (!dir && (grown = reallocarray(watch->dirs, watch->dir_count + 1, sizeof *grown))) {
        watch->dirs = grown;
        dir = &grown[watch->dir_count++];
        *dir = (struct watched_dir){.id = id};
    }
    char *prefix;
    if (!dir || asprintf(&prefix, "%s%s", name, *name ? "/" : "") < 0)
        return error_no_memory(err);
    free(dir->name);
    dir->name = prefix;
    return 0;
}

/* Given `out`, also reports all that is in the tree as new. */
static int add_tree(struct watch *watch, int fd, const char *name, struct buf *out,
                    struct error *err)
{
    if (add_dir(watch, fd, name, err) < 0)
        return -1;

    auto_dir DIR *listing = watch->recursive && strlen(name) < PATH_MAX ? file_list(fd) : NULL;
    for (const char *child; listing && (child = file_next_name(listing));) {
        struct stat status;
        auto_fd int entry = entry_open(fd, child);
        char *text;
        if (entry < 0 || fstat(entry, &status) < 0)
            continue;
        if (asprintf(&text, "%s%s%s", name, *name ? "/" : "", child) < 0)
            return error_no_memory(err);
        auto_free char *child_name = text;
        if (out)
            announce(watch, child_name, &status, out);
        if (S_ISDIR(status.st_mode) && add_tree(watch, entry, child_name, out, err) < 0)
            return -1;
    }
    return 0;
}

/* Forgets the directory with this id, or stops watching all at and beneath a name. */
static void drop_dirs(struct watch *watch, int id, const char *name)
{
    size_t kept = 0;
    for (size_t i = 0; i < watch->dir_count; i++) {
        struct watched_dir dir = watch->dirs[i];
        const char *rest = name ? text_after(dir.name, name) : NULL;
        if (dir.id == id || (rest && *rest == '/')) {
            inotify_rm_watch(watch->fd, dir.id);
            free(dir.name);
        } else {
            watch->dirs[kept++] = dir;
        }
    }
    watch->dir_count = kept;
}

static int follow_directory(struct watch *watch, uint32_t mask, const char *name, struct buf *out,
                            struct error *err)
{
    if (mask & IN_MOVED_FROM)
        drop_dirs(watch, -1, name);

    struct path path;
    struct stat status;
    auto_fd int fd = mask & (IN_CREATE | IN_MOVED_TO) ? open_entry(watch, name, &path) : -1;
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISDIR(status.st_mode))
        return 0;
    return add_tree(watch, fd, name, mask & IN_CREATE ? out : NULL, err);
}

static int translate(struct watch *watch, const struct inotify_event *event, struct buf *out,
                     struct error *err)
{
    if (event->mask & IN_Q_OVERFLOW)
        return error_set(err, ERROR_LIMIT,
                         "changes came faster than they were read, and some are lost: watch again");
    if (event->mask & IN_IGNORED)
        drop_dirs(watch, event->wd, NULL);

    /* What happens to a subdirectory itself, its parent reports. */
    const struct watched_dir *dir = find_dir(watch, event->wd);
    if (!dir || (event->len == 0 && dir->name[0]))
        return 0;
    char name[2 * PATH_MAX];
    text_format(name, sizeof name, "%s%s", dir->name, event->len ? event->name : ".");
    if (event->mask & (IN_CREATE | IN_DELETE) && take_announced(watch, name) &&
        event->mask & IN_CREATE)
        return 0;

    for (size_t i = 0; i < COUNT(changes); i++)
        if (event->mask & changes[i].mask)
            report(watch, name, changes[i].change, out);
    if (watch->recursive && event->len && event->mask & IN_ISDIR)
        return follow_directory(watch, event->mask, name, out, err);
    return 0;
}

int watch_collect(struct watch *watch, struct buf *out, struct error *err)
{
    _Alignas(struct inotify_event) char events[4 * KIB];
    ssize_t len = read(watch->fd, events, sizeof events);
    if (len <= 0) {
        tdestroy(TAKE(watch->announced), free);
        return 0;
    }
    for (const char *at = events; at < events + len;) {
        const struct inotify_event *event = (const struct inotify_event *)at;
        if (translate(watch, event, out, err) < 0)
            return -1;
        at += sizeof *event + event->len;
    }
    return buf_check(out, "the queue of changes", err) < 0 ? -1 : 1;
}

static bool is_remote(int fd)
{
    static const uint32_t types[] = {NFS_SUPER_MAGIC, SMB_SUPER_MAGIC, SMB2_SUPER_MAGIC,
                                     CIFS_SUPER_MAGIC, FUSE_SUPER_MAGIC};
    struct statfs filesystem = {0};
    (void)fstatfs(fd, &filesystem);
    for (size_t i = 0; i < COUNT(types); i++)
        if ((uint32_t)filesystem.f_type == types[i])
            return true;
    return false;
}

int watch_open(struct watch *watch, const struct job *job, struct error *err)
{
    auto_fd int dir = path_open_directory(&job->path, err);
    if (dir < 0)
        return -1;
    if (is_remote(dir) && !frame_int(job->request, GUEST_REMOTE_OK, false))
        return error_set(err, ERROR_INVALID,
                         "%s is on a network file system, where changes may go unseen: allow "
                         "network mounts to watch it",
                         job->path.text);

    *watch = (struct watch){
        .fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC),
        .root = job->path,
        .recursive = frame_int(job->request, GUEST_RECURSIVE, false),
        .with_entry = frame_int(job->request, GUEST_WITH_ENTRY, false),
    };
    if (watch->fd < 0)
        return error_set(err, ERROR_LIMIT, "the sandbox has too many watches: stop one first");
    return add_tree(watch, dir, "", NULL, err);
}
