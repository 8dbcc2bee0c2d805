/* The server makes a thing before its row, and removes it after. So all that a copy of the database
 * names is there, if removals are held from before the copy until each thing is pinned. */
#include "server/backup/backup.h"

#include <sys/file.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/home.h"
#include "server/backup/clerk.h"
#include "server/backup/manifest.h"
#include "server/backup/output.h"
#include "server/backup/pack.h"
#include "server/state.h"

#define LOCK_TIMEOUT_MS 1000 /* a server takes it for a moment as it starts */

static const char usage[] =
    "Usage: hutch backup [--state DIR] [--config FILE] FILE\n"
    "\n"
    "Writes keys, secrets, artifacts, volumes, templates, snapshots and paused sandboxes to a new\n"
    "FILE, or with - to standard output. Run it as whoever runs the server, which may be running\n"
    "or not. The file holds the master key: guard it as you would the server.\n"
    "The files of a running sandbox are kept only if it is set to pause at its deadline.\n"
    "\n"
    "  --state DIR    the state directory (" HOME_DESCRIPTION ")\n"
    "  --config FILE  the server's settings\n";

/* A disk or a layer. */
struct tree {
    enum stored_kind kind;
    char name[WARDEN_NAME_MAX + 1];
    int pin; /* its directory, locked against removal; -1 if it is left out */
};

struct backup {
    const struct job *job;
    int state;
    int lock;
    struct buf trees;
    struct envelope envelope;
};

static struct tree *tree_at(const struct backup *backup, size_t index)
{
    return index < backup->trees.len / sizeof(struct tree)
               ? (struct tree *)backup->trees.data + index
               : NULL;
}

/* Our warden then removes its copies, which it cannot do while they are pinned. */
static void release_backup(struct backup *backup)
{
    for (size_t i = 0; tree_at(backup, i); i++)
        fd_close(&tree_at(backup, i)->pin);
    buf_free(&backup->trees);
    envelope_free(&backup->envelope);
    fd_close(&backup->lock);
    fd_close(&backup->state);
}

static int open_state(struct backup *backup, struct error *err)
{
    backup->state = open(backup->job->settings.state, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (backup->state < 0)
        return error_system(err, "opening it");
    if (state_check(backup->state, &backup->job->gateway, err) < 0)
        return -1;
    if (faccessat(backup->state, "data/" STORE_DATABASE, F_OK, 0) < 0)
        return error_system(err, "no server has used it: looking for data/" STORE_DATABASE);

    backup->lock = file_open_beneath(backup->state, WARDEN_BACKUP_LOCK, O_RDWR | O_CREAT, 0600);
    if (backup->lock < 0)
        return error_system(err, "opening " WARDEN_BACKUP_LOCK);
    for (int64_t deadline = clock_steady_ms() + LOCK_TIMEOUT_MS;
         flock(backup->lock, LOCK_EX | LOCK_NB) < 0; clock_sleep_ms(10))
        if (clock_steady_ms() > deadline)
            return error_set(err, ERROR_EXISTS, "another backup of it is running: wait for that");
    return 0;
}

/* Every server makes the empty layer for itself. */
static int list_tree(enum stored_kind kind, const char *name, void *context, struct error *err)
{
    struct backup *backup = context;
    if (text_equal(name, EMPTY_LAYER))
        return 0;
    for (size_t i = backup->trees.len / sizeof(struct tree);
         kind == STORED_LAYER && i > 0 && tree_at(backup, i - 1)->kind == kind; i--)
        if (text_equal(tree_at(backup, i - 1)->name, name))
            return 0;
    struct tree tree = {kind, .pin = -1};
    text_format(tree.name, sizeof tree.name, "%s", name);
    buf_add(&backup->trees, &tree, sizeof tree);
    return buf_check(&backup->trees, "the list of disks", err);
}

static const char *folder_of(const struct tree *tree)
{
    return tree->kind == STORED_LAYER ? "layers" : "disks";
}

/* Returns 1 if it is left out: what one tenant does with a disk must not cost all their backup. */
static int stage(const char *id, struct error *err)
{
    if (job_ask_warden(WARDEN_STAGE, id, err) == 0)
        return 0;
    if (err->kind != ERROR_INVALID)
        return -1;
    job_omit("%s", err->message);
    return 1;
}

/* What can change is copied. The rest is read where it lies, and no layer is ever removed. */
static int pin(const struct backup *backup, struct tree *tree, int disks, struct error *err)
{
    char path[PATH_MAX];
    const bool is_layer = tree->kind == STORED_LAYER;
    const int dir = is_layer ? backup->state : disks;
    text_format(path, sizeof path, "%s%s", is_layer ? "layers/" : "", tree->name);
    if (faccessat(dir, path, F_OK, AT_EACCESS) < 0 && errno == ENOENT) {
        job_omit("%s/%s, which the server has lost", folder_of(tree), tree->name);
        return 0;
    }
    if (tree->kind == STORED_CHANGING_DISK) {
        int staged = stage(tree->name, err);
        if (staged != 0)
            return MIN(staged, 0);
        text_format(path, sizeof path, "%s" WARDEN_STAGED, tree->name);
    }
    tree->pin = openat(dir, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (tree->pin < 0 || (!is_layer && flock(tree->pin, LOCK_SH) < 0))
        return error_system(err, "opening %s/%s", folder_of(tree), tree->name);
    return 0;
}

/* Nothing is written meanwhile, so a slow reader of the backup does not prolong the hold. */
static int capture(struct backup *backup, struct clerk *clerk, struct error *err)
{
    auto_fd int hold = file_make_dir(backup->state, WARDEN_BACKUP_HOLD, 0700, err);
    if (hold < 0)
        return -1;
    auto_fd int data = file_open_beneath(backup->state, "data", O_RDONLY | O_DIRECTORY, 0);
    if (data < 0 || flock(hold, LOCK_EX) < 0)
        return error_system(err, "holding the state directory");
    if (clerk_start(clerk, backup->job, data, err) < 0 ||
        clerk_each_needed(clerk, list_tree, backup, err) < 0 ||
        job_start_warden(backup->job, backup->state, backup->lock, err) < 0)
        return -1;

    bool has_pool = faccessat(backup->state, "pool.img", F_OK, 0) == 0;
    auto_fd int disks =
        job_open_disks(has_pool ? STORAGE_BTRFS : STORAGE_DIRECTORY, &(int64_t){0}, err);
    for (size_t i = 0; disks >= 0 && tree_at(backup, i); i++)
        if (pin(backup, tree_at(backup, i), disks, err) < 0)
            return -1;
    return MIN(disks, 0);
}

static int open_files(const struct tree *tree, struct error *err)
{
    const char *name = tree->kind == STORED_LAYER ? "." : "upper";
    int root = file_open_beneath(tree->pin, name, O_PATH | O_DIRECTORY, 0);
    return root < 0 ? error_system(err, "opening %s/%s", folder_of(tree), tree->name) : root;
}

static int write_manifest(struct backup *backup, struct clerk *clerk, struct error *err)
{
    int64_t data, disks = 0, layers = 0;
    if (clerk_measure(clerk, &data, err) < 0)
        return -1;
    const struct tree *tree;
    for (size_t i = 0; (tree = tree_at(backup, i)); i++) {
        if (tree->pin < 0)
            continue;
        auto_fd int root = open_files(tree, err);
        if (root < 0 || pack_measure(root, tree->kind == STORED_LAYER ? &layers : &disks, err) < 0)
            return error_wrap(err, "measuring %s", tree->name);
    }
    const int64_t mib = (int64_t)MIB;
    const struct backup_manifest manifest = {backup->job->is_rootless, howmany(data, mib),
                                             howmany(disks, mib), howmany(layers, mib)};
    return backup_manifest_write(&backup->envelope, &manifest, err);
}

static int write_settings(struct backup *backup, struct error *err)
{
    struct stat status;
    auto_fd int file = open(backup->job->config, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (file < 0 || fstat(file, &status) < 0)
        return errno == ENOENT ? 0 : error_system(err, "opening the settings");
    return S_ISREG(status.st_mode) ? pack_file(&backup->envelope, file, BACKUP_SETTINGS, err) : 0;
}

static int write_data(const char *name, int file, void *envelope, struct error *err)
{
    char path[PATH_MAX];
    text_format(path, sizeof path, "data/%s", name);
    if (file >= 0)
        return pack_file(envelope, file, path, err);
    job_omit("%s, which the server has lost", path);
    return 0;
}

static int write_trees(struct backup *backup, struct error *err)
{
    struct tree *tree;
    for (size_t i = 0; (tree = tree_at(backup, i)); i++) {
        if (tree->pin < 0)
            continue;
        char path[PATH_MAX];
        text_format(path, sizeof path, "%s/%s", folder_of(tree), tree->name);
        auto_fd int root = open_files(tree, err);
        if (root < 0 || pack_tree(&backup->envelope, root, path, err) < 0)
            return -1;
        fd_close(&tree->pin);
    }
    return 0;
}

static int write_all(struct backup *backup, int fd, struct error *err)
{
    auto_clerk struct clerk clerk = NO_CLERK;
    if (capture(backup, &clerk, err) < 0 || envelope_create(&backup->envelope, fd, err) < 0 ||
        write_manifest(backup, &clerk, err) < 0 || write_settings(backup, err) < 0 ||
        clerk_each_file(&clerk, write_data, &backup->envelope, err) < 0 ||
        write_trees(backup, err) < 0 ||
        (*job_omissions() &&
         pack_text(&backup->envelope, job_omissions(), BACKUP_OMISSIONS, err) < 0))
        return -1;
    return envelope_seal(&backup->envelope, err);
}

static int back_up(const struct job *job, struct error *err)
{
    AUTO(release_backup) struct backup backup = {job, -1, -1, .trees = BUF(1024 * MIB)};
    if (open_state(&backup, err) < 0)
        return error_wrap(err, "the state directory %s", job->settings.state);
    auto_fd int fd = output_open(job->file, err);
    if (fd >= 0 && write_all(&backup, fd, err) == 0 && output_keep(fd, job->file, err) == 0)
        return 0;
    output_discard();
    return -1;
}

int backup_main(int argc, char **argv)
{
    return job_main(argc, argv, usage, back_up);
}
