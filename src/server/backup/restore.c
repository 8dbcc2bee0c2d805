#include "server/backup/restore.h"

#include <inttypes.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "base/home.h"
#include "base/random.h"
#include "sandbox/profiles/warden.h"
#include "server/backup/job.h"
#include "server/backup/manifest.h"
#include "server/backup/unpack.h"
#include "server/state.h"
#include "store/remotes.h"

#define HOST_RESERVE_MB 256 /* below which the warden makes no sandbox */

static const char usage[] =
    "Usage: hutch restore [--state DIR] [--config FILE] FILE\n"
    "\n"
    "Fills a new or empty state directory from a backup, or with - from standard input. Run it as\n"
    "whoever is to run the server, and then start that.\n"
    "\n"
    "  --state DIR    the state directory (" HOME_DESCRIPTION ")\n"
    "  --config FILE  the new server's settings\n";

struct restore {
    const struct job *job;
    struct state state;
    int disks;
    struct envelope envelope;
    struct backup_manifest manifest;
};

static void release_restore(struct restore *restore)
{
    envelope_free(&restore->envelope);
    fd_close(&restore->disks);
    fd_close(&restore->state.lock);
    fd_close(&restore->state.dir);
}

/* Removes what any restore has put there, but the mark, and nothing that anyone else has. */
static int clear(int state, struct error *err)
{
    static const char *const ours[] = {"data",         "disks",        "layers",
                                       "mnt",          "pool.img",     "pool.img.new",
                                       "records",      WARDEN_SOCKETS, WARDEN_ROOTLESS_MARK,
                                       BACKUP_SETTINGS};
    for (size_t i = 0; i < COUNT(ours); i++)
        if (file_remove_tree(state, ours[i], err) < 0)
            return -1;
    return 0;
}

/* Up to a fifth of a pool goes to metadata. */
static int open_storage(struct restore *restore, struct error *err)
{
    const struct settings *settings = &restore->job->settings;
    const int64_t least_gb =
        howmany((restore->manifest.disks_mb + settings->reserve_mb) * 5 / 4, 1024);
    if (settings->pool_gb && settings->pool_gb < least_gb &&
        settings->storage_driver != STORAGE_DIRECTORY)
        return error_set(err, ERROR_NO_SPACE,
                         "the backup's disks and the reserve need a larger pool: set "
                         "storage.pool_gb to at least %" PRId64,
                         least_gb);

    int64_t pool_mb = settings->pool_gb * 1024;
    restore->disks =
        job_open_disks(restore->job->is_rootless ? STORAGE_DIRECTORY
                                                 : (enum storage_driver)settings->storage_driver,
                       &pool_mb, err);
    if (restore->disks >= 0 && pool_mb && pool_mb < least_gb * 1024) {
        fd_close(&restore->disks);
        pool_mb = least_gb * 1024;
        restore->disks = job_open_disks(STORAGE_BTRFS, &pool_mb, err);
    }
    if (restore->disks < 0)
        return -1;

    struct statvfs host;
    if (fstatvfs(restore->state.dir, &host) < 0)
        return error_system(err, "examining the state directory");
    const int64_t free_mb = (int64_t)(host.f_bavail * host.f_frsize / MIB);
    const int64_t needed_mb = restore->manifest.data_mb + restore->manifest.layers_mb +
                              (pool_mb ? 0 : restore->manifest.disks_mb) + HOST_RESERVE_MB;
    if (free_mb < needed_mb)
        return error_set(err, ERROR_NO_SPACE,
                         "the backup needs at least %" PRId64 " MiB, and the host has %" PRId64
                         " MiB free%s: free some, %sor choose another disk with --state",
                         needed_mb, free_mb, pool_mb ? " beside the pool" : "",
                         pool_mb > least_gb * 1024 ? "lower storage.pool_gb, " : "");
    return 0;
}

/* Whether `path` is the root of a tree in that folder. `name` takes WARDEN_NAME_MAX + 2 bytes. */
static bool is_root_in(const char *path, const char *folder, char *name)
{
    const char *rest = text_after(path, folder);
    if (!rest || !*rest || !text_format(name, WARDEN_NAME_MAX + 2, "%s", rest))
        return false;
    if (name[strlen(name) - 1] == '/')
        name[strlen(name) - 1] = '\0';
    return warden_name_valid(name);
}

static int make_disk(const struct restore *restore, const char *id, struct error *err)
{
    char path[PATH_MAX];
    text_format(path, sizeof path, "%s/upper", id);
    return job_ask_warden(WARDEN_MAKE_DISK, id, err) < 0
               ? -1
               : file_make_dir(restore->disks, path, 0700, err);
}

static int make_layer(const struct restore *restore, const char *name, struct error *err)
{
    auto_fd int layers = file_make_dir(restore->state.dir, "layers", 0700, err);
    return layers < 0 ? -1 : file_make_dir(layers, name, 0700, err);
}

static int repeat_omissions(struct envelope *envelope, struct error *err)
{
    static char text[OMISSIONS_MAX + 1];
    if (archive_read_data(envelope->archive, text, OMISSIONS_MAX) < 0)
        return envelope_read_failed(envelope, err);
    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;)
        job_omit("by the backup: %s", line);
    return 0;
}

/* For an entry that is no part of the last tree. */
static int place(struct restore *restore, struct unpacking *tree, struct archive_entry *entry,
                 struct error *err)
{
    char name[WARDEN_NAME_MAX + 2];
    const char *path = archive_entry_pathname(entry);
    if (text_equal(path, BACKUP_OMISSIONS))
        return repeat_omissions(&restore->envelope, err);
    if (text_after(path, "data/") || text_equal(path, BACKUP_SETTINGS))
        return unpack_file(&restore->envelope, entry, restore->state.dir, err);

    int root = is_root_in(path, "disks/", name)    ? make_disk(restore, name, err)
               : is_root_in(path, "layers/", name) ? make_layer(restore, name, err)
                                                   : envelope_read_failed(&restore->envelope, err);
    return root < 0 ? -1 : unpack_begin(tree, entry, root, err);
}

static int unpack_all(struct restore *restore, struct error *err)
{
    auto_unpacking struct unpacking tree = UNPACKING(&restore->envelope);
    struct archive_entry *entry;
    int more;
    while ((more = envelope_next(&restore->envelope, &entry, err)) > 0) {
        int taken = unpack_add(&tree, entry, err);
        if (taken < 0 || (!taken && place(restore, &tree, entry, err) < 0))
            return -1;
    }
    return more < 0 ? -1 : unpack_finish(&tree, err);
}

static int remove_mark(int state, struct error *err)
{
    return unlinkat(state, STATE_UNFINISHED, 0) < 0 || fsync(state) < 0
               ? error_system(err, "removing " STATE_UNFINISHED)
               : 0;
}

static int finish(const struct restore *restore, struct error *err)
{
    const int state = restore->state.dir;
    if (faccessat(state, "data/" STORE_DATABASE, F_OK, 0) < 0)
        return envelope_read_failed(&restore->envelope, err);

    char identity[27];
    random_text(identity, sizeof identity - 1, TEXT_LOWER TEXT_DIGITS);
    auto_fd int data = file_make_dir(state, "data", 0700, err);
    if (data < 0 || file_replace(data, STORE_IDENTITY, identity, sizeof identity - 1, err) < 0)
        return -1;
    if ((restore->job->is_rootless && mkdirat(state, WARDEN_ROOTLESS_MARK, 0700) < 0) ||
        syncfs(restore->disks) < 0 || syncfs(state) < 0)
        return error_system(err, "saving the state directory");
    if (faccessat(state, BACKUP_SETTINGS, F_OK, 0) == 0)
        fprintf(stderr,
                "hutch: the original's settings are not in force: look over %s/" BACKUP_SETTINGS
                ", and rename it to hutch.yaml\n",
                restore->job->settings.state);
    return remove_mark(state, err);
}

/* The two store their files with different ids, and an overlay's notes under different names. */
static int check_kind(const struct restore *restore, struct error *err)
{
    if (restore->manifest.is_rootless == restore->job->is_rootless)
        return 0;
    return error_set(err, ERROR_UNSUPPORTED,
                     restore->manifest.is_rootless
                         ? "the backup is of a server without root: restore it as an ordinary user"
                         : "the backup is of a server with root: restore it as root");
}

static int open_input(const char *path, struct error *err)
{
    if (!path && isatty(STDIN_FILENO))
        return error_set(err, ERROR_INVALID, "standard input is a terminal: redirect it");
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    return fd < 0 ? error_system(err, "opening %s", path ? path : "standard input") : fd;
}

static int restore_all(const struct job *job, struct error *err)
{
    AUTO(release_restore) struct restore restore = {job, {-1, -1, -1}, .disks = -1};
    auto_fd int input = open_input(job->file, err);
    if (input < 0 || envelope_open(&restore.envelope, input, err) < 0 ||
        backup_manifest_read(&restore.envelope, &restore.manifest, err) < 0 ||
        check_kind(&restore, err) < 0 ||
        state_claim_empty(job->settings.state, &job->gateway, &restore.state, err) < 0)
        return -1;
    if (job_start_warden(job, restore.state.dir, restore.state.lock, err) == 0 &&
        clear(restore.state.dir, err) == 0 && open_storage(&restore, err) == 0 &&
        unpack_all(&restore, err) == 0 && finish(&restore, err) == 0)
        return 0;

    struct error stays_marked;
    fd_close(&restore.disks);
    warden_dismiss();
    if (clear(restore.state.dir, &stays_marked) == 0)
        (void)remove_mark(restore.state.dir, &stays_marked);
    return -1;
}

int restore_main(int argc, char **argv)
{
    return job_main(argc, argv, usage, restore_all);
}
