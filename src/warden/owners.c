#include "warden/owners.h"

#include "base/file.h"

#define DEPTH_MAX 512
#define UNCHANGED ((id_t)-1)
#define PRUNE 1 /* from a visitor: what lies beneath is not to be visited */

struct walk {
    int (*visit)(const struct walk *walk, int dir, const char *name, const struct stat *status);
    const struct transfer *transfer;
    id_t root;
    struct buf *found;
    char path[PATH_MAX]; /* of what is being visited, cut short if need be */
};

static int descend(struct walk *walk, int dir, const char *name, size_t path_len, int depth)
{
    struct stat status;
    bool goes_on = walk->transfer->is_best_effort;
    if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return -1;
    int outcome = walk->visit(walk, dir, name, &status);
    if (outcome < 0 && !goes_on)
        return -1;
    if (outcome == PRUNE || !S_ISDIR(status.st_mode))
        return 0;

    errno = ENAMETOOLONG;
    auto_fd int inner = depth < DEPTH_MAX ? file_open(dir, name, O_PATH | O_DIRECTORY, 0,
                                                      RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV)
                                          : -1;
    auto_dir DIR *listing = inner < 0 ? NULL : file_list(inner);
    if (!listing)
        return -1;
    fd_close(&inner);
    for (const char *child; (child = file_next_name(listing));) {
        text_format(walk->path + path_len, sizeof walk->path - path_len, "/%s", child);
        if (descend(walk, dirfd(listing), child, strlen(walk->path), depth + 1) < 0 && !goes_on)
            return -1;
    }
    return 0;
}

static id_t exchanged(struct exchange exchange, id_t id)
{
    return id - exchange.from < exchange.count ? exchange.to : UNCHANGED;
}

static bool affects(const struct transfer *transfer, const struct stat *status)
{
    return exchanged(transfer->users, status->st_uid) != UNCHANGED ||
           exchanged(transfer->groups, status->st_gid) != UNCHANGED;
}

static int compare_inodes(const void *left, const void *right)
{
    ino_t first = *(const ino_t *)left, second = *(const ino_t *)right;
    return (first > second) - (first < second);
}

static bool is_among(const struct buf *inodes, ino_t inode)
{
    return inodes && inodes->len > 0 &&
           bsearch(&inode, inodes->data, inodes->len / sizeof inode, sizeof inode, compare_inodes);
}

static int change(const struct walk *walk, int dir, const char *name, const struct stat *status)
{
    const struct transfer *transfer = walk->transfer;
    if (!affects(transfer, status))
        return 0;
    if (is_among(transfer->spared, status->st_ino))
        return PRUNE;
    if (status->st_ctime < transfer->since)
        return 0;
    return fchownat(dir, name, exchanged(transfer->users, status->st_uid),
                    exchanged(transfer->groups, status->st_gid),
                    AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH);
}

int owners_transfer_tree(int dir, const char *path, const struct transfer *transfer)
{
    return descend(&(struct walk){.visit = change, .transfer = transfer}, dir, path, 0, 0);
}

static int note_inode(const struct walk *walk, int dir, const char *name, const struct stat *status)
{
    if (!affects(walk->transfer, status))
        return 0;
    buf_add(walk->found, &status->st_ino, sizeof status->st_ino);
    return PRUNE;
}

void owners_list_affected(int dir, const struct transfer *transfer, struct buf *inodes)
{
    struct walk walk = {.visit = note_inode, .transfer = transfer, .found = inodes};
    (void)descend(&walk, dir, ".", 0, 0);
    if (inodes->len > 0)
        qsort(inodes->data, inodes->len / sizeof(ino_t), sizeof(ino_t), compare_inodes);
}

static int note(const struct walk *walk, int dir, const char *name, const struct stat *status)
{
    if (status->st_uid != walk->root || status->st_gid != walk->root)
        buf_add(walk->found, walk->path, strlen(walk->path) + 1);
    errno = ENOMEM;
    return walk->found->failed ? -1 : 0;
}

int owners_list_others(const char *tree, id_t root, struct buf *paths)
{
    struct walk walk = {.visit = note,
                        .transfer = &(struct transfer){.is_best_effort = false},
                        .root = root,
                        .found = paths,
                        .path = "."};
    auto_fd int top = open(tree, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return top < 0 ? -1 : descend(&walk, top, ".", 1, 0);
}

int owners_transfer_listed(int dir, const struct buf *paths, const struct transfer *transfer)
{
    const struct walk walk = {.transfer = transfer};
    for (size_t at = 0; at < paths->len; at += strlen(paths->data + at) + 1) {
        struct stat status;
        auto_fd int file = file_open_beneath(dir, paths->data + at, O_PATH | O_NOFOLLOW, 0);
        if (file >= 0 && (fstat(file, &status) < 0 || change(&walk, file, "", &status) < 0))
            return -1;
    }
    return 0;
}
