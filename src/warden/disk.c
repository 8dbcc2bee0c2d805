#include "warden/disk.h"

#include <linux/btrfs.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/fsuid.h>
#include <sys/ioctl.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "warden/loan.h"
#include "warden/mounts.h"
#include "warden/program.h"
#include "warden/quota.h"

#define MEASURE_DEPTH 512
#define EXACT "exact" /* marks a copy, not yet used, whose source had inherited nothing */

static int open_disk(const char *id)
{
    return open(SHORT_PATH("disks/%s", id), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/* The sandbox is changing these files meanwhile, so what vanishes or turns into a link is skipped.
 * A tree too deep to follow counts as boundless, or it would be a place to hide data. */
static void add_usage(int dir, int depth, int64_t *bytes)
{
    auto_dir DIR *listing = file_list(dir);
    for (const char *name; listing && *bytes != INT64_MAX && (name = file_next_name(listing));) {
        struct stat status;
        if (fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            continue;
        bool is_dir = S_ISDIR(status.st_mode);
        *bytes += MAX(status.st_blocks, 1) * 512 / (is_dir ? 1 : MAX((int64_t)status.st_nlink, 1));

        auto_fd int child = is_dir ? file_open_beneath(dir, name, O_PATH | O_DIRECTORY, 0) : -1;
        if (child >= 0 && depth == MEASURE_DEPTH)
            *bytes = INT64_MAX;
        else if (child >= 0)
            add_usage(child, depth + 1, bytes);
    }
}

static int make_subvolume(const char *id)
{
    struct btrfs_ioctl_vol_args args = {0};
    text_format(args.name, sizeof args.name, "%s", id);
    auto_fd int pool = open_disk(".");
    return pool < 0 ? -1 : ioctl(pool, BTRFS_IOC_SUBVOL_CREATE, &args);
}

int disk_create(const struct warden *warden, const char *id, struct error *err)
{
    int made = warden->driver == STORAGE_BTRFS ? make_subvolume(id)
                                               : mkdir(SHORT_PATH("disks/%s", id), 0700);
    if (made < 0 || mkdir(SHORT_PATH("disks/%s/upper", id), 0755) < 0 ||
        mkdir(SHORT_PATH("disks/%s/work", id), 0700) < 0 ||
        (warden->stored_root &&
         chown(SHORT_PATH("disks/%s/upper", id), warden->stored_root, warden->stored_root) < 0))
        return error_path(err, "making the sandbox's disk");
    return 0;
}

/* A volatile overlay marks its work directory so that it is never used again. The quota is lifted
 * until the mount is done, since the disk may be full. */
int disk_reuse(const struct warden *warden, const char *id, int64_t limit_mb, struct error *err)
{
    auto_fd int disk = open_disk(id);
    if (disk < 0 || flock(disk, LOCK_EX) < 0) /* a backup may be copying it */
        return error_path(err, "opening the sandbox's disk");
    if (quota_lift(warden, disk, err) < 0 || file_remove_tree(disk, "work", err) < 0)
        return -1;
    if (mkdirat(disk, "work", 0700) < 0)
        return error_path(err, "preparing the sandbox's disk");

    /* What it inherited is a sum over its ancestors, who may have deleted most of it. Once that sum
     * matters, it is worth the time to count. */
    int64_t inherited = quota_inherited(disk), counted = 0;
    if (unlinkat(disk, EXACT, 0) == 0 || inherited / (int64_t)MIB <= limit_mb / 4)
        return 0;
    add_usage(disk, 0, &counted);
    return quota_set_inherited(warden, disk, MIN(inherited, counted), err);
}

int disk_copy(const struct warden *warden, const char *source, const char *target,
              struct error *err)
{
    auto_fd int from = open_disk(source), pool = open_disk(".");
    if (from < 0 || pool < 0 || flock(from, LOCK_SH) < 0 || faccessat(from, "upper", F_OK, 0) < 0)
        return error_path(err, "opening the disk to copy");
    if (warden->driver != STORAGE_BTRFS) {
        if (disk_create(warden, target, err) < 0 ||
            program_copy_tree(SHORT_PATH("disks/%s/upper", source),
                              SHORT_PATH("disks/%s/upper", target), err) < 0)
            return -1;
        return warden->is_rootless ? loan_undo_in_copy(source, target, err) : 0;
    }

    struct btrfs_ioctl_vol_args_v2 args = {.fd = from};
    text_format(args.name, sizeof args.name, "%s", target);
    auto_fd int to = ioctl(pool, BTRFS_IOC_SNAP_CREATE_V2, &args) < 0 ? -1 : open_disk(target);
    if (to < 0)
        return error_path(err, "copying the disk");
    if (quota_inherited(from) == 0)
        (void)mknodat(to, EXACT, S_IFREG | 0600, 0);
    return quota_set_inherited(warden, to, quota_usage(warden, from), err);
}

int disk_set_limit(const struct warden *warden, const char *id, int64_t limit_mb, struct error *err)
{
    auto_fd int disk = open_disk(id);
    return quota_set(warden, disk, limit_mb, err);
}

int disk_lock(const char *id, int operation, struct error *err)
{
    auto_fd int disk = open_disk(id);
    if (disk < 0 || flock(disk, operation) < 0)
        return error_path(err, "opening the disk %s", id);
    return fd_take(&disk);
}

static int stage(const char *source, const char *target, unsigned attributes, int user_namespace,
                 struct error *err)
{
    auto_fd int mount = mounts_clone(AT_FDCWD, source, attributes, user_namespace, err);
    return mount < 0 ? -1 : mounts_attach(mount, AT_FDCWD, target, err);
}

static int mount_overlay(const struct warden *warden, bool has_image, uid_t first_id,
                         struct error *err)
{
    /* The overlay makes its own files as whoever mounted it, who must have an id in the mapping.
     * Without redirect_dir, renaming one of the layer's directories fails. Without volatile,
     * unmounting waits for every other sandbox's dirty data. Without root it must keep its notes
     * in user.* attributes, and the kernel then allows no redirects. */
    setfsuid(first_id);
    setfsgid(first_id);
    auto_fd int root = mounts_new("overlay", MOUNT_ATTR_NODEV | MOUNT_ATTR_NOATIME, err,
                                  "source=overlay,lowerdir=%smnt/lower,upperdir=mnt/disk/upper,"
                                  "workdir=mnt/disk/work,%s,volatile",
                                  has_image ? "mnt/image:" : "",
                                  warden->is_rootless ? "userxattr" : "redirect_dir=on");
    setfsuid(0);
    setfsgid(0);
    if (root < 0)
        return -1;

    /* When it cannot write to its work directory, it comes up read-only without a word. */
    struct statvfs status;
    if (fstatvfs(root, &status) < 0 || status.f_flag & ST_RDONLY)
        return error_set(err, ERROR_INTERNAL, "the sandbox's disk came up read-only");
    return fd_take(&root);
}

int disk_mount(const struct warden *warden, const struct stack *stack, int64_t limit_mb,
               uid_t first_id, int user_namespace, struct error *err)
{
    /* Before Linux 6.15 an overlay's layers must be attached, and nobody else need see them. */
    if (unshare(CLONE_NEWNS) < 0)
        return error_system(err, "making a mount namespace");
    const unsigned lower = MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV;
    if (stage(SHORT_PATH("layers/%s", stack->layer), "mnt/lower", lower, user_namespace, err) < 0 ||
        (stack->image && stage(SHORT_PATH("disks/%s/upper", stack->image), "mnt/image", lower,
                               user_namespace, err) < 0) ||
        stage(SHORT_PATH("disks/%s", stack->disk), "mnt/disk", MOUNT_ATTR_NODEV, user_namespace,
              err) < 0)
        return -1;

    /* The quota comes second, so that the overlay's own files never fall foul of it. */
    auto_fd int root = mount_overlay(warden, stack->image, first_id, err);
    if (root < 0 || disk_set_limit(warden, stack->disk, limit_mb, err) < 0)
        return -1;
    return fd_take(&root);
}

int disk_measure(const struct warden *warden, const char *id, int64_t *bytes, struct error *err)
{
    auto_fd int disk = open_disk(id);
    if (disk < 0)
        return error_path(err, "opening the disk of sandbox %s", id);
    *bytes = 0;
    if (warden->driver == STORAGE_BTRFS)
        *bytes = quota_usage(warden, disk);
    else
        add_usage(disk, 0, bytes);
    return 0;
}

int disk_remove(const struct warden *warden, const char *id, struct error *err)
{
    auto_fd int disk = open_disk(id);
    if (disk < 0 && errno == ENOENT)
        return 0;
    if (disk < 0 || flock(disk, LOCK_EX) < 0) /* it may be being copied */
        return error_system(err, "opening the disk of sandbox %s", id);
    if (warden->driver != STORAGE_BTRFS)
        return file_remove_tree(AT_FDCWD, SHORT_PATH("disks/%s", id), err);

    auto_fd int pool = open_disk(".");
    if (quota_delete_subvolume(pool, disk, id) < 0)
        return error_system(err, "removing the disk of sandbox %s", id);
    return 0;
}
