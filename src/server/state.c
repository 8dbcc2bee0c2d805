#include "server/state.h"

#include <grp.h>
#include <limits.h>
#include <sys/file.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "server/on_demand.h"
#include "wire/warden.h"

#define WARDEN_EXIT_TIMEOUT_MS 30000

static int open_directory(const char *path, struct error *err)
{
    const mode_t mode = geteuid() == 0 ? 0755 : 0700;
    char above[PATH_MAX];
    for (const char *slash = path; *slash && (slash = strchr(slash + 1, '/'));)
        if (text_format(above, sizeof above, "%.*s", (int)(slash - path), path))
            (void)mkdir(above, mode);
    if (mkdir(path, mode) < 0 && errno != EEXIST)
        return error_system(err, "making it");
    int dir = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return dir < 0 ? error_system(err, "opening it") : dir;
}

/* Where each user has a group to themselves, the usual umask lets it write. */
static bool is_private_group(gid_t id)
{
    const struct passwd *user = getpwuid(geteuid());
    const struct group *group = user && id == user->pw_gid ? getgrgid(id) : NULL;
    if (!group || !text_equal(group->gr_name, user->pw_name))
        return false;
    for (char *const *member = group->gr_mem; *member; member++)
        if (!text_equal(*member, user->pw_name))
            return false;
    return true;
}

/* The files of a server with root and of one without have different ids. */
static int check_owner(int dir, const struct passwd *gateway, struct error *err)
{
    struct stat status;
    if (fstat(dir, &status) < 0)
        return error_system(err, "examining it");
    if (geteuid() != 0 && (status.st_uid != geteuid() || status.st_mode & S_IWOTH ||
                           (status.st_mode & S_IWGRP && !is_private_group(status.st_gid))))
        return error_set(err, ERROR_INVALID,
                         "without root it must be your own, and not open to others to write: "
                         "use `chmod go-w`, or choose another with --state");
    if (geteuid() != 0)
        return 0;

    if (faccessat(dir, WARDEN_ROOTLESS_MARK, F_OK, 0) == 0 && status.st_uid != 0)
        return error_set(err, ERROR_INVALID,
                         "it is for a server without root: start that as its owner, with no sudo");
    if (status.st_uid == gateway->pw_uid || status.st_mode & S_IWOTH ||
        (status.st_gid == gateway->pw_gid && status.st_mode & S_IWGRP))
        return error_set(err, ERROR_INVALID, "the user %s can write to it, and only root should",
                         gateway->pw_name);
    return 0;
}

/* The warden works in here, and sweeps away whatever it does not know. */
static int check_contents(int dir, struct error *err)
{
    static const char *const ours[] = {
        "data", "disks", "mnt", "pool.img", "records", "sockets", WARDEN_ROOTLESS_MARK};
    struct stat status;
    if (faccessat(dir, "lock", F_OK, 0) == 0 || faccessat(dir, "data/hutch.db", F_OK, 0) == 0)
        return 0;
    for (size_t i = 0; i < COUNT(ours); i++)
        if (fstatat(dir, ours[i], &status, AT_SYMLINK_NOFOLLOW) == 0)
            return error_set(err, ERROR_INVALID,
                             "it has a \"%s\" that hutch did not make: choose an empty directory",
                             ours[i]);
    return 0;
}

/* The first lock is the gateway's alone, and ends with it. The second is shared with the warden and
 * its workers, which may take a moment to follow. */
static int take_lock(int dir, struct error *err)
{
    struct flock own = {.l_type = F_WRLCK};
    auto_fd int lock = file_open_beneath(dir, "lock", O_RDWR | O_CREAT, 0600);
    if (lock < 0)
        return error_system(err, "opening its lock");
    if (fcntl(lock, F_SETLK, &own) < 0) {
        (void)fcntl(lock, F_GETLK, &own);
        return error_set(
            err, ERROR_EXISTS,
            "another hutch server (pid %d) is using it: stop that one, or choose another --state",
            own.l_pid);
    }

    for (int64_t deadline = clock_steady_ms() + WARDEN_EXIT_TIMEOUT_MS;
         flock(lock, LOCK_EX | LOCK_NB) < 0; clock_sleep_ms(10))
        if (clock_steady_ms() > deadline)
            return error_set(err, ERROR_EXISTS,
                             "the warden of an earlier server is still using it");
    return fd_take(&lock);
}

/* Its files may be an earlier user's, or have been restored from a backup by root. A directory is
 * given last, so one that is the gateway's need not be looked in. */
static int hand_over(int dir, const struct passwd *gateway, struct error *err)
{
    auto_dir DIR *listing = file_list(dir);
    for (const char *name; listing && (name = file_next_name(listing));) {
        struct stat status;
        auto_fd int file = file_open_beneath(dir, name, O_PATH, 0);
        if (file < 0 || fstat(file, &status) < 0 || status.st_uid == gateway->pw_uid)
            continue;
        if (S_ISDIR(status.st_mode) && hand_over(file, gateway, err) < 0)
            return -1;
        if ((S_ISDIR(status.st_mode) || (S_ISREG(status.st_mode) && status.st_nlink == 1)) &&
            fchownat(file, "", gateway->pw_uid, gateway->pw_gid, AT_EMPTY_PATH) < 0)
            return error_system(err, "giving %s in data/ to the user %s", name, gateway->pw_name);
    }
    return 0;
}

static int hand_over_data(int dir, const struct passwd *gateway, struct error *err)
{
    auto_fd int data = file_make_dir(dir, "data", 0700, err);
    if (data < 0)
        return -1;
    if (fchown(data, gateway->pw_uid, gateway->pw_gid) < 0 || fchmod(data, 0700) < 0)
        return error_system(err, "giving data/ to the user %s", gateway->pw_name);
    return hand_over(data, gateway, err) < 0 ? -1 : fd_take(&data);
}

int state_check(int dir, const struct passwd *gateway, struct error *err)
{
    if (faccessat(dir, STATE_UNFINISHED, F_OK, 0) == 0)
        return error_set(err, ERROR_INVALID,
                         "a restore into it has not finished: wait, or run `hutch restore` again");
    return check_owner(dir, gateway, err) < 0 ? -1 : check_contents(dir, err);
}

int state_claim(const char *path, const struct passwd *gateway, struct state *state,
                struct error *err)
{
    if ((state->dir = open_directory(path, err)) < 0 || state_check(state->dir, gateway, err) < 0 ||
        (state->lock = take_lock(state->dir, err)) < 0 ||
        state_check(state->dir, gateway, err) < 0 || /* a restore may have had the lock */
        (state->data = hand_over_data(state->dir, gateway, err)) < 0)
        return error_wrap(err, "the state directory %s", path);
    return 0;
}

static bool is_bystander(const char *name)
{
    return text_equal(name, OWN_SETTINGS) || text_equal(name, "lost+found") ||
           text_equal(name, "lock");
}

static int check_empty(int dir, struct error *err)
{
    if (faccessat(dir, STATE_UNFINISHED, F_OK, 0) == 0)
        return 0;
    auto_dir DIR *listing = file_list(dir);
    if (!listing)
        return error_system(err, "listing it");
    for (const char *name; (name = file_next_name(listing));)
        if (!is_bystander(name))
            return error_set(err, ERROR_EXISTS,
                             "it is not empty (it has \"%s\"): choose a new directory", name);
    return 0;
}

/* A directory that has never been a server's is left without a lock file, if it is refused. */
int state_claim_empty(const char *path, const struct passwd *gateway, struct state *state,
                      struct error *err)
{
    state->data = -1;
    if ((state->dir = open_directory(path, err)) < 0 || check_owner(state->dir, gateway, err) < 0 ||
        (faccessat(state->dir, "lock", F_OK, 0) < 0 && check_empty(state->dir, err) < 0) ||
        (state->lock = take_lock(state->dir, err)) < 0 || check_empty(state->dir, err) < 0 ||
        file_replace(state->dir, STATE_UNFINISHED, "", 0, err) < 0)
        return error_wrap(err, "the state directory %s", path);
    return 0;
}
