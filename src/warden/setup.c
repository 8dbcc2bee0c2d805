#include "warden/setup.h"

#include <linux/securebits.h>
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

#ifndef MFD_EXEC
#define MFD_EXEC 0x10U
#endif

static int enter_state(struct error *err)
{
    /* Only the working directory follows us into the new namespace; the descriptor would not.
     * As a slave, it sends no mount to the host and pins none that the host removes. */
    if (fchdir(WARDEN_STATE_FD) < 0 || close(WARDEN_STATE_FD) < 0)
        return error_system(err, "entering the state directory");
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

static int make_directories(gid_t gateway, struct error *err)
{
    /* layers/ and disks/ hold setuid files, which no other user of the host may reach. */
    static const char *const names[] = {
        "records",  "layers",   "disks",        "mnt",      "mnt/lower",          "mnt/image",
        "mnt/disk", "mnt/root", WARDEN_SOCKETS, SHARED_DIR, SHARED_DIR "/ranges",
    };
    for (size_t i = 0; i < COUNT(names); i++)
        if (mkdir(names[i], 0700) < 0 && errno != EEXIST)
            return error_system(err, "making the directory %s", names[i]);

    if (chown(WARDEN_SOCKETS, 0, gateway) < 0 || chmod(WARDEN_SOCKETS, 0750) < 0)
        return error_system(err, "opening %s to the gateway", WARDEN_SOCKETS);
    return 0;
}

static int make_empty_layer(struct error *err)
{
    static const char *const names[] = {"", "dev", "proc", "sys"};
    for (size_t i = 0; i < COUNT(names); i++)
        if (mkdir(SHORT_PATH("layers/" EMPTY_LAYER "/%s", names[i]), 0755) < 0 && errno != EEXIST)
            return error_system(err, "making the empty layer");
    return 0;
}

static int identify(struct warden *warden, struct error *err)
{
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
static int load_guest(struct error *err)
{
    char path[PATH_MAX];
    if (file_beside_program("hutch-guest", path, err) < 0)
        return -1;
    auto_fd int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return error_system(err, "opening %s", path);

    const unsigned flags = MFD_CLOEXEC | MFD_ALLOW_SEALING;
    auto_fd int copy = memfd_create("hutch-guest", flags | MFD_EXEC);
    if (copy < 0 && errno == EINVAL) /* before Linux 6.3 */
        copy = memfd_create("hutch-guest", flags);

    ssize_t len = -1;
    while (copy >= 0 && (len = sendfile(copy, file, NULL, 16 * MIB)) > 0)
        continue;
    const int seals = F_SEAL_SEAL | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_WRITE;
    if (len < 0 || fcntl(copy, F_ADD_SEALS, seals) < 0)
        return error_system(err, "loading %s", path);
    return fd_take(&copy);
}

int setup(struct warden *warden, const struct frame *request, struct error *err)
{
    int64_t gateway = frame_int(request, WARDEN_GATEWAY_GID, 0);
    if (request->type != WARDEN_SETUP || gateway <= 0)
        return error_set(err, ERROR_INTERNAL, "the warden's first request must be its settings");
    warden->driver = (enum storage_driver)frame_int(request, WARDEN_DRIVER, STORAGE_AUTO);
    warden->reserve_mb = frame_int(request, WARDEN_RESERVE_MB, 0);

    text_format(warden->tls_chain, PATH_MAX, "%s", frame_str(request, WARDEN_CHAIN));
    text_format(warden->tls_key, PATH_MAX, "%s", frame_str(request, WARDEN_KEY));

    if (enter_state(err) < 0 || make_directories((gid_t)gateway, err) < 0 ||
        make_empty_layer(err) < 0 || identify(warden, err) < 0 ||
        folder_prepare(warden, request, err) < 0 || filter_build(&warden->filter, err) < 0)
        return -1;
    warden->guest_program = load_guest(err);
    if (warden->guest_program < 0)
        return -1;
    warden->has_network = frame_int(request, WARDEN_NETWORK, false);
    if (warden->has_network && network_prepare(err) < 0) {
        log_warning("sandboxes will have no network: %s", err->message);
        warden->has_network = false;
    }
    if (cgroup_roots_prepare(&warden->cgroups, warden->instance, err) < 0)
        return error_wrap(err, "preparing cgroups");
    if (pool_open(warden, frame_int(request, WARDEN_POOL_MB, 0), err) < 0)
        return error_wrap(err, "preparing the storage pool");
    return 0;
}
