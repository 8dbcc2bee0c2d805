#include "warden/disk.h"

#include <linux/btrfs.h>
#include <linux/btrfs_tree.h>
#include <sched.h>
#include <sys/file.h>
#include <sys/fsuid.h>
#include <sys/ioctl.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "warden/mounts.h"
#include "warden/program.h"

#define MEASURE_DEPTH 512
#define REMOVALS_PER_SWEEP 32

static int open_disk(const char *id)
{
    return open(SHORT_PATH("disks/%s", id), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static int subvolume_call(unsigned long call, const char *id)
{
    struct btrfs_ioctl_vol_args args = {0};
    text_format(args.name, sizeof args.name, "%s", id);
    auto_fd int pool = open_disk(".");
    return pool < 0 ? -1 : ioctl(pool, call, &args);
}

int disk_create(const struct warden *warden, const char *id, struct error *err)
{
    int made = warden->driver == STORAGE_BTRFS ? subvolume_call(BTRFS_IOC_SUBVOL_CREATE, id)
                                               : mkdir(SHORT_PATH("disks/%s", id), 0700);
    if (made < 0 || mkdir(SHORT_PATH("disks/%s/upper", id), 0755) < 0 ||
        mkdir(SHORT_PATH("disks/%s/work", id), 0700) < 0)
        return error_path(err, "making the sandbox's disk");
    return 0;
}

static int set_quota(const char *id, uint64_t bytes, struct error *err)
{
    struct btrfs_ioctl_qgroup_limit_args args = {
        .lim = {.flags = BTRFS_QGROUP_LIMIT_MAX_RFER, .max_rfer = bytes}};
    auto_fd int disk = open_disk(id);
    if (disk < 0 || ioctl(disk, BTRFS_IOC_QGROUP_LIMIT, &args) < 0)
        return error_system(err, "setting the disk's quota");
    return 0;
}

/* A volatile overlay marks its work directory so that it is never used again. The quota is lifted
 * until the mount is done, since the disk may be full. */
int disk_reuse(const struct warden *warden, const char *id, struct error *err)
{
    auto_fd int disk = open_disk(id);
    if (disk < 0)
        return error_path(err, "opening the sandbox's disk");
    if ((warden->driver == STORAGE_BTRFS && set_quota(id, UINT64_MAX, err) < 0) ||
        file_remove_tree(disk, "work", err) < 0)
        return -1;
    return mkdirat(disk, "work", 0700) < 0 ? error_path(err, "preparing the sandbox's disk") : 0;
}

int disk_copy(const struct warden *warden, const char *source, const char *target,
              struct error *err)
{
    auto_fd int from = open_disk(source), pool = open_disk(".");
    if (from < 0 || pool < 0 || flock(from, LOCK_SH) < 0 || faccessat(from, "upper", F_OK, 0) < 0)
        return error_path(err, "opening the disk to copy");
    if (warden->driver != STORAGE_BTRFS) {
        if (disk_create(warden, target, err) < 0)
            return -1;
        return program_copy_tree(SHORT_PATH("disks/%s/upper", source),
                                 SHORT_PATH("disks/%s/upper", target), err);
    }

    struct btrfs_ioctl_vol_args_v2 args = {.fd = from};
    text_format(args.name, sizeof args.name, "%s", target);
    return ioctl(pool, BTRFS_IOC_SNAP_CREATE_V2, &args) < 0 ? error_path(err, "copying the disk")
                                                            : 0;
}

int disk_set_limit(const struct warden *warden, const char *id, int64_t limit_mb, struct error *err)
{
    if (warden->driver != STORAGE_BTRFS)
        return 0;

    /* However much it was promised, no one sandbox may leave the others with nothing. */
    limit_mb = MIN(limit_mb, MAX(warden->pool_mb - warden->reserve_mb / 2, warden->pool_mb / 2));
    return set_quota(id, (uint64_t)limit_mb * MIB, err);
}

static int stage(const char *source, const char *target, unsigned attributes, int user_namespace,
                 struct error *err)
{
    auto_fd int mount = mounts_clone(AT_FDCWD, source, attributes, user_namespace, err);
    return mount < 0 ? -1 : mounts_attach(mount, AT_FDCWD, target, err);
}

static int mount_overlay(uid_t first_id, struct error *err)
{
    /* The overlay makes its own files as whoever mounted it, who must have an id in the mapping.
     * Without redirect_dir, renaming one of the layer's directories fails. Without volatile,
     * unmounting waits for every other sandbox's dirty data. */
    setfsuid(first_id);
    setfsgid(first_id);
    auto_fd int root = mounts_new("overlay", MOUNT_ATTR_NODEV | MOUNT_ATTR_NOATIME, err,
                                  "source=overlay,lowerdir=mnt/lower,upperdir=mnt/disk/upper,"
                                  "workdir=mnt/disk/work,redirect_dir=on,volatile");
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

int disk_mount(const struct warden *warden, const char *id, const char *layer, int64_t limit_mb,
               uid_t first_id, int user_namespace, struct error *err)
{
    /* Before Linux 6.15 an overlay's layers must be attached, and nobody else need see them. */
    if (unshare(CLONE_NEWNS) < 0)
        return error_system(err, "making a mount namespace");
    if (stage(SHORT_PATH("layers/%s", layer), "mnt/lower", MOUNT_ATTR_RDONLY | MOUNT_ATTR_NODEV,
              user_namespace, err) < 0 ||
        stage(SHORT_PATH("disks/%s", id), "mnt/disk", MOUNT_ATTR_NODEV, user_namespace, err) < 0)
        return -1;

    /* The quota comes second, so that the overlay's own files never fall foul of it. */
    auto_fd int root = mount_overlay(first_id, err);
    if (root < 0 || disk_set_limit(warden, id, limit_mb, err) < 0)
        return -1;
    return fd_take(&root);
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

static int64_t subvolume_id(int disk)
{
    struct btrfs_ioctl_ino_lookup_args subvolume = {.objectid = BTRFS_FIRST_FREE_OBJECTID};
    return ioctl(disk, BTRFS_IOC_INO_LOOKUP, &subvolume) < 0 ? -1 : (int64_t)subvolume.treeid;
}

/* What counts toward the quota: what has been written, and what is about to be. */
static void add_quota_usage(const struct warden *warden, int disk, int64_t *bytes)
{
    static const char *const parts[] = {"referenced", "rsv_data", "rsv_meta_pertrans"};
    for (size_t i = 0; i < COUNT(parts); i++) {
        struct error uncounted;
        auto_buf struct buf text = BUF(64);
        (void)file_read(AT_FDCWD,
                        SHORT_PATH("/sys/fs/btrfs/%s/qgroups/0_%jd/%s", warden->pool_uuid,
                                   (intmax_t)subvolume_id(disk), parts[i]),
                        &text, &uncounted);
        *bytes += strtoll(buf_str(&text), NULL, 10);
    }
}

int disk_measure(const struct warden *warden, const char *id, int64_t *bytes, struct error *err)
{
    auto_fd int disk = open_disk(id);
    if (disk < 0)
        return error_path(err, "opening the disk of sandbox %s", id);
    *bytes = 0;
    if (warden->driver == STORAGE_BTRFS)
        add_quota_usage(warden, disk, bytes);
    else
        add_usage(disk, 0, bytes);
    return 0;
}

/* Moves `from` to the first offset that has such an item. Returns 1, or 0 if none has, or -1. */
static int find_item(int pool, uint64_t tree, uint64_t object, uint32_t type, uint64_t *from)
{
    struct btrfs_ioctl_search_args args = {
        .key = {.tree_id = tree, .max_transid = UINT64_MAX, .nr_items = 1},
    };
    args.key.min_objectid = args.key.max_objectid = object;
    args.key.min_type = args.key.max_type = type;
    args.key.min_offset = *from;
    args.key.max_offset = UINT64_MAX;
    if (ioctl(pool, BTRFS_IOC_TREE_SEARCH, &args) < 0)
        return -1;
    struct btrfs_ioctl_search_header found;
    memcpy(&found, args.buf, sizeof found);
    *from = found.offset;
    return (int)args.key.nr_items;
}

/* Older kernels keep a deleted subvolume's quota group for ever, and refuse to drop it until its
 * space has been freed, which is long after the deletion. Newer groups than `newest` are left
 * alone, since one that is just being made has no subvolume yet. */
static void drop_unused_groups(uint64_t newest)
{
    auto_fd int pool = open_disk(".");
    for (uint64_t id = BTRFS_FIRST_FREE_OBJECTID;; id++) {
        if (find_item(pool, BTRFS_QUOTA_TREE_OBJECTID, 0, BTRFS_QGROUP_INFO_KEY, &id) < 1 ||
            id >= newest)
            return;
        struct btrfs_ioctl_qgroup_create_args group = {.create = false, .qgroupid = id};
        if (find_item(pool, BTRFS_ROOT_TREE_OBJECTID, id, BTRFS_ROOT_ITEM_KEY, &(uint64_t){0}) == 0)
            (void)ioctl(pool, BTRFS_IOC_QGROUP_CREATE, &group);
    }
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

    int64_t subvolume = subvolume_id(disk);
    if (subvolume < 0 || subvolume_call(BTRFS_IOC_SNAP_DESTROY, id) < 0)
        return error_system(err, "removing the disk of sandbox %s", id);
    if (subvolume % REMOVALS_PER_SWEEP == 0)
        drop_unused_groups((uint64_t)subvolume);
    return 0;
}
