#include "warden/loan.h"

#include <sys/file.h>

#include "base/file.h"
#include "warden/owners.h"

#define PATHS_MAX (256 * MIB)

/* The note outlives upgrades, so these never change. */
enum {
    NOTE = 16
};

enum {
    NOTE_USER = 16,
    NOTE_GROUP,
    NOTE_SINCE,
    NOTE_FOLDER,
};

static const struct transfer to_user = {
    .users = {ROOTLESS_FIRST_ID, RANGE_SIZE, 0},
    .groups = {ROOTLESS_FIRST_ID, RANGE_SIZE, 0},
    .is_best_effort = true,
};

int loan_plan(const struct shares *shares, struct stand_in *stand_in, struct error *err)
{
    *stand_in = (struct stand_in){0};
    for (size_t i = 0; i < shares->count; i++) {
        const struct shared *shared = &shares->items[i];
        if (!shared->folder)
            continue;
        if (shares->has_volume)
            return error_set(err, ERROR_INVALID,
                             "this server runs without root, so a sandbox can have folders or "
                             "volumes but not both");
        if (shared->user == 0)
            return error_set(err, ERROR_INVALID,
                             "this server runs without root, so the folder %s cannot belong to "
                             "root in the sandbox: use a template with another user, and no asRoot",
                             shared->folder);
        if (stand_in->user && (stand_in->user != shared->user || stand_in->group != shared->group))
            return error_set(err, ERROR_INVALID, "all of a sandbox's folders must have one owner");
        *stand_in = (struct stand_in){shared->user, shared->group};
    }
    return 0;
}

/* A layer has tens of thousands of files and never changes, so its list is kept beside it. */
static int list_layer(const char *layer, struct buf *paths, struct error *err)
{
    const char *list = SHORT_PATH("%s" LOAN_LIST, layer), *tree = SHORT_PATH("layers/%s", layer);
    auto_fd int layers = open("layers", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    auto_fd int lock = open(tree, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (layers < 0 || lock < 0 || flock(lock, LOCK_EX) < 0)
        return error_system(err, "opening %s", tree);
    if (faccessat(layers, list, F_OK, 0) == 0)
        return file_read(layers, list, paths, err);
    if (owners_list_others(tree, ROOTLESS_FIRST_ID, paths) < 0)
        return error_system(err, "listing %s", tree);
    return file_replace(layers, list, buf_str(paths), paths->len, err);
}

static int give_to_stand_in(const struct stack *stack, int root, struct stand_in stand_in,
                            struct error *err)
{
    auto_buf struct buf paths = BUF(PATHS_MAX);
    if (list_layer(stack->layer, &paths, err) < 0)
        return -1;
    const char *const disks[] = {stack->image, stack->disk};
    for (size_t i = 0; i < COUNT(disks); i++)
        if (disks[i] && owners_list_others(SHORT_PATH("disks/%s/upper", disks[i]),
                                           ROOTLESS_FIRST_ID, &paths) < 0)
            return error_path(err, "listing the sandbox's files");

    const struct transfer transfer = {
        .users = {ROOTLESS_FIRST_ID + stand_in.user, 1, 0},
        .groups = {ROOTLESS_FIRST_ID + stand_in.group, stand_in.group != 0, 0},
    };
    if (owners_transfer_listed(root, &paths, &transfer) < 0)
        return error_path(err, "giving the template's files to the folder's owner");
    return 0;
}

static int open_folder(const char *path)
{
    return file_open(AT_FDCWD, path, O_PATH | O_DIRECTORY, 0, RESOLVE_NO_SYMLINKS);
}

/* What has subordinate ids already is not the sandbox's doing: a container of the user's may own
 * it, and be at work in it. Times could not tell that later from what root has given away. */
static int note_spared(int disk, const struct shares *shares, struct error *err)
{
    auto_buf struct buf inodes = BUF(PATHS_MAX);
    for (size_t i = 0; i < shares->count; i++) {
        auto_fd int folder = shares->items[i].read_only ? -1 : open_folder(shares->items[i].folder);
        if (folder >= 0)
            owners_list_affected(folder, &to_user, &inodes);
    }
    if (buf_check(&inodes, "the list of the folders' files", err) < 0)
        return -1;
    return file_replace(disk, "spared", buf_str(&inodes), inodes.len, err);
}

int loan_begin(const struct stack *stack, int root, const struct shares *shares,
               struct stand_in stand_in, struct error *err)
{
    auto_buf struct buf bytes = BUF(FRAME_MAX);
    struct frame_writer note = frame_begin(&bytes, NOTE);
    frame_put_int(note, NOTE_USER, stand_in.user);
    frame_put_int(note, NOTE_GROUP, stand_in.group);
    frame_put_int(note, NOTE_SINCE, time(NULL));
    for (size_t i = 0; i < shares->count; i++)
        if (!shares->items[i].read_only)
            frame_put_str(note, NOTE_FOLDER, shares->items[i].folder);
    auto_fd int disk =
        open(SHORT_PATH("disks/%s", stack->disk), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (buf_check(&bytes, "the folders", err) < 0 || note_spared(disk, shares, err) < 0 ||
        file_replace(disk, "loan", bytes.data, bytes.len, err) < 0)
        return -1;
    return give_to_stand_in(stack, root, stand_in, err);
}

/* Returns 1 if there is one. */
static int read_note(const char *id, struct buf *bytes, struct frame *note, struct error *err)
{
    if (file_read(AT_FDCWD, SHORT_PATH("disks/%s/loan", id), bytes, err) < 0)
        return err->kind == ERROR_NOT_FOUND ? 0 : -1;
    return frame_parse(buf_str(bytes), bytes->len, note, err);
}

int loan_undo_in_copy(const char *source, const char *target, struct error *err)
{
    struct frame note;
    auto_buf struct buf bytes = BUF(FRAME_MAX);
    int found = read_note(source, &bytes, &note, err);
    if (found < 1)
        return found;
    const struct transfer back = {
        .users = {0, 1, ROOTLESS_FIRST_ID + (id_t)frame_int(&note, NOTE_USER, 0)},
        .groups = {0, 1, ROOTLESS_FIRST_ID + (id_t)frame_int(&note, NOTE_GROUP, 0)},
    };
    if (owners_transfer_tree(AT_FDCWD, SHORT_PATH("disks/%s/upper", target), &back) < 0)
        return error_path(err, "giving the copy's files back to its user");
    return 0;
}

void loan_end(const char *id)
{
    struct error err;
    struct frame note;
    auto_buf struct buf bytes = BUF(FRAME_MAX);
    if (read_note(id, &bytes, &note, &err) < 1)
        return;
    auto_buf struct buf spared = BUF(PATHS_MAX);
    if (file_read(AT_FDCWD, SHORT_PATH("disks/%s/spared", id), &spared, &err) < 0 &&
        err.kind != ERROR_NOT_FOUND)
        return;
    struct transfer transfer = to_user;
    transfer.since = frame_int(&note, NOTE_SINCE, 0);
    transfer.spared = &spared;
    frame_foreach (&note, NOTE_FOLDER, path) {
        auto_fd int folder = open_folder(path.value);
        if (folder >= 0)
            (void)owners_transfer_tree(folder, ".", &transfer);
    }
}
