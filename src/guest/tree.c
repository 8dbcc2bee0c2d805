#include "guest/tree.h"

#include "base/text.h"
#include "guest/entry.h"

int tree_stat(struct job *job, struct error *err)
{
    return entry_add(&job->gateway->out, &job->path, err);
}

int tree_make_dir(struct job *job, struct error *err)
{
    auto_fd int parent = path_open_parent(&job->path, &job->account, err);
    if (parent < 0)
        return -1;
    if (path_make_directory(parent, path_name(&job->path), &job->account) == 0)
        return tree_stat(job, err);
    if (errno != EEXIST)
        return error_path(err, "making the directory %s", job->path.text);

    if (!path_is_directory(&job->path))
        return error_set(err, ERROR_INVALID, "%s already exists and is not a directory",
                         job->path.text);
    return error_set(err, ERROR_EXISTS, "the directory %s already exists", job->path.text);
}

/* An empty path means the home directory, which nobody wants moved or removed by omission. */
static int check_named(const struct job *job, int tag, const struct path *path, struct error *err)
{
    if (frame_bytes(job->request, tag).len == 0 || text_equal(path->text, "/"))
        return error_set(err, ERROR_INVALID, "the path must not be empty or /");
    return 0;
}

int tree_move(struct job *job, struct error *err)
{
    struct path target;
    if (path_resolve(&job->account, frame_str(job->request, GUEST_TARGET), &target, err) < 0 ||
        check_named(job, GUEST_PATH, &job->path, err) < 0 ||
        check_named(job, GUEST_TARGET, &target, err) < 0)
        return -1;

    auto_fd int source = entry_open(AT_FDCWD, job->path.text);
    if (source < 0)
        return error_path(err, "moving %s", job->path.text);
    auto_fd int from = path_open_parent(&job->path, NULL, err);
    auto_fd int to = from < 0 ? -1 : path_open_parent(&target, &job->account, err);
    if (to < 0)
        return -1;
    if (renameat(from, path_name(&job->path), to, path_name(&target)) < 0)
        return error_path(err, "moving %s to %s", job->path.text, target.text);
    return entry_add(&job->gateway->out, &target, err);
}

int tree_remove(struct job *job, struct error *err)
{
    if (check_named(job, GUEST_PATH, &job->path, err) < 0)
        return -1;
    auto_fd int parent = path_open_parent(&job->path, NULL, err);
    if (parent < 0)
        return err->kind == ERROR_NOT_FOUND ? 0 : -1;
    return file_remove_tree(parent, path_name(&job->path), err);
}

static int by_name(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static int not_dots(const struct dirent *entry)
{
    return !text_equal(entry->d_name, ".") && !text_equal(entry->d_name, "..");
}

static int list_directory(struct job *job, int dir, int64_t depth, struct error *err);

/* What vanishes meanwhile is left out. The length of a path bounds the recursion. */
static int list_entry(struct job *job, int dir, const char *name, int64_t depth, struct error *err)
{
    size_t dir_len = strlen(job->path.text);
    auto_fd int fd = entry_open(dir, name);
    if (fd < 0)
        return 0;
    if (!path_append(&job->path, name))
        return error_set(err, ERROR_INVALID,
                         "the tree holds a path of over %d bytes: list less deeply", PATH_MAX - 1);
    entry_put(frame_begin(&job->gateway->out, GUEST_ENTRY), fd, &job->path);

    struct stat status;
    int result = job_send_some(job, err);
    if (result == 0 && depth > 1 && fstat(fd, &status) == 0 && S_ISDIR(status.st_mode))
        result = list_directory(job, fd, depth - 1, err);
    job->path.text[dir_len] = '\0';
    return result;
}

static int list_directory(struct job *job, int dir, int64_t depth, struct error *err)
{
    auto_free struct dirent **entries = NULL;
    int count = scandirat(dir, ".", &entries, not_dots, by_name);
    if (count < 0 && errno != ENOENT && errno != EACCES)
        return error_path(err, "listing %s", job->path.text);

    int result = 0;
    for (int i = 0; i < count; i++) {
        if (result == 0)
            result = list_entry(job, dir, entries[i]->d_name, depth, err);
        free(entries[i]);
    }
    return result;
}

int tree_list(struct job *job, struct error *err)
{
    auto_fd int dir = path_open_directory(&job->path, err);
    return dir < 0 ? -1 : list_directory(job, dir, frame_int(job->request, GUEST_DEPTH, 1), err);
}

/* Returns 1 if it has put a link's target in place of the first link in the path. */
static int follow_first_link(struct path *path, struct error *err)
{
    for (size_t end = 1; end <= strlen(path->text); end++) {
        char link[PATH_MAX], target[PATH_MAX] = "", joined[3 * PATH_MAX];
        if (path->text[end] != '/' && path->text[end] != '\0')
            continue;
        text_format(link, sizeof link, "%.*s", (int)end, path->text);
        if (readlink(link, target, sizeof target - 1) < 0)
            continue;
        *strrchr(link, '/') = '\0';
        text_format(joined, sizeof joined, "%s/%s%s", target[0] == '/' ? "" : link, target,
                    path->text + end);
        return path_resolve(&(struct account){0}, joined, path, err) < 0 ? -1 : 1;
    }
    return 0;
}

int tree_resolve(struct job *job, struct error *err)
{
    int result;
    for (int links = 0; (result = follow_first_link(&job->path, err)) > 0; links++)
        if (links == MAXSYMLINKS)
            return error_set(err, ERROR_INVALID, "the path leads through too many links");
    if (result == 0)
        frame_put_str(frame_begin(&job->gateway->out, GUEST_FOUND), GUEST_NAME, job->path.text);
    return result;
}
