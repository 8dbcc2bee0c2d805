#include "warden/setup.h"

#include <linux/securebits.h>
#include <pwd.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>

#include "base/file.h"
#include "base/log.h"
#include "warden/cgroup_roots.h"
#include "warden/filter.h"
#include "warden/folder.h"
#include "warden/network.h"
#include "warden/pool.h"
#include "warden/rootless.h"
#include "warden/stage.h"

#ifndef MFD_EXEC
#define MFD_EXEC 0x10U
#endif

int setup_take_powers(struct error *err)
{
    /* As a slave, the namespace sends no mount to the host and pins none that the host removes. */
    if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_SLAVE, NULL) < 0)
        return error_system(err,
                            "making a mount namespace (does hutch have all of root's powers?)");

    /* Workers borrow a sandbox's ids to make things in its name, and need
     * their powers meanwhile. */
    if (prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) < 0 ||
        fcntl(WARDEN_LOCK_FD, F_SETFD, FD_CLOEXEC) < 0 ||
        fcntl(WARDEN_CONTROL_FD, F_SETFD, FD_CLOEXEC) < 0)
        return error_system(err, "preparing the warden");
    umask(0);
    return 0;
}

static int make_each(const char *const *names, size_t count, struct error *err)
{
    for (size_t i = 0; i < count; i++)
        if (mkdir(names[i], 0700) < 0 && errno != EEXIST)
            return error_system(err, "making the directory %s", names[i]);
    return 0;
}

/* Its owner also shows whose ids the other layers were made with. */
static int make_empty_layer(const struct warden *warden, struct error *err)
{
    static const char *const names[] = {"", "dev", "proc", "sys"};
    const uid_t root = warden->stored_root;
    for (size_t i = 0; i < COUNT(names); i++) {
        const char *path = SHORT_PATH("layers/" EMPTY_LAYER "/%s", names[i]);
        if (mkdir(path, 0755) == 0 ? chown(path, root, root) < 0 : errno != EEXIST)
            return error_system(err, "making the empty layer");
    }
    struct stat status;
    if (warden->is_rootless && stat("layers/" EMPTY_LAYER, &status) == 0 &&
        (status.st_uid != root || status.st_gid != root))
        return error_set(err, ERROR_INVALID,
                         "the state directory was made with other subordinate ids: give the user "
                         "those again, or use another state directory");
    return 0;
}

int setup_make_directories(const struct warden *warden, struct error *err)
{
    /* layers/ and disks/ hold setuid files, which no other user of the host may reach. */
    static const char *const names[] = {"records",  "layers",    "disks",
                                        "mnt",      "mnt/lower", "mnt/image",
                                        "mnt/disk", "mnt/root",  WARDEN_SOCKETS};
    return make_each(names, COUNT(names), err) < 0 ? -1 : make_empty_layer(warden, err);
}

static int make_shared_directories(const struct warden *warden, gid_t gateway, struct error *err)
{
    if (warden->is_rootless)
        return make_each((const char *[]){ROOTLESS_OWNERS}, 1, err);
    if (make_each((const char *[]){SHARED_DIR, SHARED_DIR "/ranges"}, 2, err) < 0)
        return -1;
    if (chown(WARDEN_SOCKETS, 0, gateway) < 0 || chmod(WARDEN_SOCKETS, 0750) < 0)
        return error_system(err, "opening %s to the gateway", WARDEN_SOCKETS);
    return 0;
}

int setup_identify(struct warden *warden, struct error *err)
{
    /* Only the working directory follows us into a new namespace; the descriptor would not. */
    if (fchdir(WARDEN_STATE_FD) < 0 || close(WARDEN_STATE_FD) < 0)
        return error_system(err, "entering the state directory");

    warden->is_rootless = geteuid() != 0;
    warden->stored_root = warden->is_rootless ? ROOTLESS_FIRST_ID : 0;
    const struct passwd *user = warden->is_rootless ? getpwuid(geteuid()) : NULL;
    text_format(warden->home, sizeof warden->home, "%s", user ? user->pw_dir : "");

    struct stat state;
    if (stat(".", &state) < 0)
        return error_system(err, "examining the state directory");
    text_format(warden->instance, sizeof warden->instance, "%jx-%jx", (uintmax_t)state.st_dev,
                (uintmax_t)state.st_ino);

    auto_buf struct buf boot_id = BUF(64);
    if (file_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", &boot_id, err) < 0)
        return -1;
    text_format(warden->boot_id, sizeof warden->boot_id, "%.36s", buf_str(&boot_id));
    return 0;
}

/* Guests run from a sealed copy in memory, so that /proc/1/exe leads to nothing that a sandbox
 * could overwrite (CVE-2019-5736). */
int setup_seal_guest(int file, struct error *err)
{
    const unsigned flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
    auto_fd int copy = memfd_create("hutch-guest", flags | MFD_EXEC);
    if (copy < 0 && errno == EINVAL) /* before Linux 6.3 */
        copy = memfd_create("hutch-guest", flags);

    ssize_t len = -1;
    for (off_t at = 0; copy >= 0 && (len = sendfile(copy, file, &at, 16 * MIB)) > 0;)
        continue;
    const int seals = F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE;
    if (len < 0 || fcntl(copy, F_ADD_SEALS, seals) < 0)
        return error_system(err, "loading hutch-guest");
    return fd_take(&copy);
}

static int load_guest(struct error *err)
{
    char path[PATH_MAX];
    if (file_beside_program("hutch-guest", path, err) < 0)
        return -1;
    auto_fd int file = open(path, O_RDONLY | O_CLOEXEC);
    return file < 0 ? error_system(err, "opening %s", path) : setup_seal_guest(file, err);
}

static int prepare_cgroups(struct warden *warden, struct error *err)
{
    if (cgroup_roots_prepare(&warden->cgroups, warden->instance, false, err) == 0)
        return 0;
    if (!warden->is_rootless)
        return error_wrap(err, "preparing cgroups");
    log_warning("sandboxes will have no cgroups: %s", err->message);
    return 0;
}

int setup(struct warden *warden, const struct frame *request, struct error *err)
{
    int64_t gateway = frame_int(request, WARDEN_GATEWAY_GID, 0);
    if (request->type != WARDEN_SETUP || (gateway <= 0 && geteuid() == 0))
        return error_set(err, ERROR_INTERNAL, "the warden's first request must be its settings");
    warden->driver = (enum storage_driver)frame_int(request, WARDEN_DRIVER, STORAGE_AUTO);
    warden->reserve_mb = frame_int(request, WARDEN_RESERVE_MB, 0);
    log_format = (enum log_format)frame_int(request, WARDEN_LOG_FORMAT, LOG_TEXT);

    text_format(warden->tls_chain, PATH_MAX, "%s", frame_str(request, WARDEN_CHAIN));
    text_format(warden->tls_key, PATH_MAX, "%s", frame_str(request, WARDEN_KEY));

    if (setup_identify(warden, err) < 0 || prepare_cgroups(warden, err) < 0 ||
        (warden->is_rootless && rootless_enter(warden, err) < 0) || setup_take_powers(err) < 0 ||
        setup_make_directories(warden, err) < 0 ||
        make_shared_directories(warden, (gid_t)gateway, err) < 0 ||
        folder_prepare(warden, request, err) < 0 ||
        filter_build(&warden->filter, cgroups_exist(&warden->cgroups) && warden->cgroups.unified,
                     err) < 0)
        return -1;
    warden->guest_program = load_guest(err);
    if (warden->guest_program < 0)
        return -1;
    warden->has_network = frame_int(request, WARDEN_NETWORK, false);
    if (warden->has_network && network_prepare(warden, err) < 0) {
        log_warning("sandboxes will have no network: %s", err->message);
        warden->has_network = false;
    }
    if (pool_open(warden, frame_int(request, WARDEN_POOL_MB, 0), err) < 0)
        return error_wrap(err, "preparing the storage pool");
    stage_sweep_abandoned(warden);
    return 0;
}
