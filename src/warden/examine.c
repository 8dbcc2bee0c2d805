#include "warden/examine.h"

#include <sched.h>
#include <sys/fsuid.h>

#include "base/file.h"
#include "base/log.h"
#include "warden/cgroup_roots.h"
#include "warden/disk.h"
#include "warden/network.h"
#include "warden/pool.h"
#include "warden/program.h"
#include "warden/range.h"
#include "warden/rootfs.h"
#include "warden/rootless.h"
#include "warden/setup.h"
#include "warden/subids.h"

#define TRIAL "trial"
#define TRIAL_POOL_MB 256
#define OVERLAY_REMEDY                                                                             \
    "run `sudo modprobe overlay`, and keep the state directory on a local ext4, XFS or btrfs"

static void report(struct channel *gateway, const char *check, enum outcome outcome,
                   const char *detail, const char *remedy)
{
    struct frame_writer finding = frame_begin(&gateway->out, WARDEN_FINDING);
    frame_put_str(finding, WARDEN_CHECK, check);
    frame_put_int(finding, WARDEN_OUTCOME, outcome);
    frame_put_str(finding, WARDEN_DETAIL, detail);
    frame_put_str(finding, WARDEN_REMEDY, remedy);
}

static uid_t first_id(const struct warden *warden)
{
    return warden->is_rootless ? ROOTLESS_FIRST_ID : RANGE_FIRST_ID;
}

static int map_range(struct error *err)
{
    const struct id_map range = {0, RANGE_FIRST_ID, RANGE_SIZE};
    return range_map(RANGE_FIRST_ID, range, range, err);
}

/* Each of these runs in a process of its own, whose end undoes it. */

static int try_user_namespace(const void *context, struct error *err)
{
    const struct warden *warden = context;
    return warden->is_rootless ? rootless_unshare(err)
                               : (setup_take_powers(err) < 0 ? -1 : map_range(err));
}

static int try_kernel_mounts(const void *context, struct error *err)
{
    const struct warden *warden = context;
    struct kernel_mounts mounts = {.borrows_devices = warden->is_rootless};
    return rootfs_prepare(first_id(warden), &(struct limits){.memory_mb = 2}, &mounts, err);
}

/* Removing a layer's directory and making it again takes a whiteout and an attribute. */
static int try_overlay(const void *context, struct error *err)
{
    struct warden plain = *(const struct warden *)context;
    plain.driver = STORAGE_DIRECTORY;
    int mapping = -1;
    if ((!plain.is_rootless && (mapping = map_range(err)) < 0) ||
        setup_make_directories(&plain, err) < 0 || disk_create(&plain, TRIAL, err) < 0)
        return -1;
    const struct stack stack = {.layer = EMPTY_LAYER, .disk = TRIAL};
    int root = disk_mount(&plain, &stack, 1, first_id(&plain), mapping, err);
    if (root < 0)
        return -1;
    setfsuid(first_id(&plain));
    setfsgid(first_id(&plain));
    if (unlinkat(root, "sys", AT_REMOVEDIR) < 0 || mkdirat(root, "sys", 0755) < 0)
        return error_system(err, "writing to an overlay");
    return 0;
}

static int try_pool(const void *context, struct error *err)
{
    struct warden pooled = *(const struct warden *)context;
    pooled.driver = STORAGE_BTRFS;
    if (mkdir("pool", 0700) < 0 || chdir("pool") < 0 || mkdir("disks", 0700) < 0)
        return error_system(err, "making a directory");
    return pool_open(&pooled, TRIAL_POOL_MB, err);
}

static int try_network(const void *context, struct error *err)
{
    return network_prepare(context, err);
}

static void check_cgroups(struct warden *warden, struct channel *gateway)
{
    struct error err;
    const struct cgroup_roots *roots = &warden->cgroups;
    if (cgroup_roots_prepare(&warden->cgroups, SHORT_PATH("doctor%d", getpid()), true, &err) == 0) {
        if (roots->limits_cpu)
            report(gateway, "cgroups", OUTCOME_OK, roots->unified ? "version 2" : "version 1",
                   NULL);
        else
            report(gateway, "cgroups", OUTCOME_WEAKER, "version 2, without the cpu controller",
                   "set `Delegate=cpu memory pids` with `sudo systemctl edit user@.service`");
    } else if (!warden->is_rootless) {
        report(gateway, "cgroups", OUTCOME_FAILED, err.message,
               "mount /sys/fs/cgroup writable, with the cpu, memory and pids controllers");
    } else {
        report(gateway, "cgroups", OUTCOME_WEAKER, err.message,
               roots->unified ? "start hutch from a login session with systemd's user manager and "
                                "dbus-user-session, or alone in a cgroup that the user owns"
                              : "start hutch in memory, pids, cpu, cpuacct and freezer cgroups "
                                "that the user owns, or boot with cgroup v2");
    }
}

/* Returns whether the caller now has the warden's powers. */
static bool check_identity(const struct warden *warden, struct channel *gateway)
{
    struct error err;
    struct subids ids;
    bool allowed = program_attempt(try_user_namespace, warden, 0, &err) == 0;
    report(gateway, "user namespaces", allowed ? OUTCOME_OK : OUTCOME_FAILED,
           allowed ? "one was made and used" : err.message, allowed ? NULL : rootless_remedy());
    if (!warden->is_rootless) {
        report(gateway, "subordinate ids", OUTCOME_UNTRIED, "root needs none", NULL);
        return allowed;
    }

    const char *remedy = subids_remedy();
    if (subids_find(&ids, &err) < 0 || (allowed && rootless_make_namespace(&err) < 0)) {
        report(gateway, "subordinate ids", OUTCOME_FAILED, err.message, remedy);
        return false;
    }
    report(gateway, "subordinate ids", allowed ? OUTCOME_OK : OUTCOME_UNTRIED,
           SHORT_PATH("%d from %u", RANGE_SIZE, ids.first_user), NULL);
    return allowed;
}

static void check_pool(const struct warden *warden, struct channel *gateway)
{
    struct error err;
    if (warden->is_rootless)
        report(gateway, "btrfs", OUTCOME_WEAKER,
               "only root can mount a pool, so disks are plain directories",
               "for hard quotas and instant forks, run the server as root");
    else if (warden->driver == STORAGE_DIRECTORY)
        report(gateway, "btrfs", OUTCOME_UNTRIED, "storage.driver is \"directory\"", NULL);
    else if (program_attempt(try_pool, warden, CLONE_NEWNS, &err) == 0)
        report(gateway, "btrfs", OUTCOME_OK, "a pool with quotas was made and mounted", NULL);
    else
        report(gateway, "btrfs", warden->driver == STORAGE_BTRFS ? OUTCOME_FAILED : OUTCOME_WEAKER,
               err.message,
               "install btrfs-progs and run `sudo modprobe -a btrfs loop`. Without a pool, disks "
               "are plain directories with polled limits");
}

/* In a directory of its own on the state's file system. */
static void check_storage(const struct warden *warden, struct channel *gateway)
{
    struct error err;
    char scratch[] = ".hutch-doctor-XXXXXX";
    if (!mkdtemp(scratch) || chdir(scratch) < 0) {
        (void)error_system(&err, "making a directory to try it in");
        report(gateway, "overlay", OUTCOME_FAILED, err.message,
               "choose a state directory that can be written, with --state");
        report(gateway, "btrfs", OUTCOME_UNTRIED, "it needs that directory", NULL);
        return;
    }
    if (program_attempt(try_overlay, warden, 0, &err) == 0)
        report(gateway, "overlay", OUTCOME_OK, "one was mounted and written to", NULL);
    else
        report(gateway, "overlay", OUTCOME_FAILED, err.message, OVERLAY_REMEDY);
    check_pool(warden, gateway);
    if (chdir("..") < 0 || file_remove_tree(AT_FDCWD, scratch, &err) < 0)
        log_warning("%s could not be removed", scratch);
}

static void check_namespaces(const struct warden *warden, struct channel *gateway)
{
    struct error err;
    const int all = CLONE_NEWPID | CLONE_NEWNS | CLONE_NEWNET | CLONE_NEWIPC | CLONE_NEWUTS;
    if (program_attempt(try_kernel_mounts, warden, all, &err) == 0)
        report(gateway, "mounts", OUTCOME_OK, "/proc, /sys and /dev were made", NULL);
    else
        report(
            gateway, "mounts", OUTCOME_FAILED, err.message,
            "run hutch on the host itself, or in a container that hides no part of /proc or /sys");

    if (!warden->has_network)
        report(gateway, "network", OUTCOME_UNTRIED, "network.enabled is false", NULL);
    else if (program_attempt(try_network, warden, 0, &err) == 0)
        report(gateway, "network", OUTCOME_OK, "a sandbox's traffic can be captured", NULL);
    else
        report(gateway, "network", OUTCOME_WEAKER, err.message,
               "run `sudo modprobe nft_tproxy`. Without it, sandboxes have no network");
}

int examine(struct warden *warden, const struct frame *request, struct channel *gateway,
            struct error *err)
{
    warden->driver = (enum storage_driver)frame_int(request, WARDEN_DRIVER, STORAGE_AUTO);
    warden->has_network = frame_int(request, WARDEN_NETWORK, false);
    if (setup_identify(warden, err) < 0)
        return -1;

    check_cgroups(warden, gateway);
    if (!check_identity(warden, gateway)) {
        static const char *const rest[] = {"mounts", "network", "overlay", "btrfs"};
        for (size_t i = 0; i < COUNT(rest); i++)
            report(gateway, rest[i], OUTCOME_UNTRIED, "it needs what has failed", NULL);
        return 0;
    }
    if (setup_take_powers(err) < 0)
        return -1;
    check_namespaces(warden, gateway);
    check_storage(warden, gateway);
    return 0;
}
