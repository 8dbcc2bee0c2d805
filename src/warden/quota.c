#include "warden/quota.h"

#include <inttypes.h>
#include <linux/btrfs.h>
#include <linux/btrfs_tree.h>
#include <sys/ioctl.h>

#include "base/file.h"

#define INHERITED "inherited"
#define REMOVALS_PER_SWEEP 32

static int64_t subvolume_id(int disk)
{
    struct btrfs_ioctl_ino_lookup_args subvolume = {.objectid = BTRFS_FIRST_FREE_OBJECTID};
    return ioctl(disk, BTRFS_IOC_INO_LOOKUP, &subvolume) < 0 ? -1 : (int64_t)subvolume.treeid;
}

static int limit(const struct warden *warden, int disk, uint64_t bytes, struct error *err)
{
    struct btrfs_ioctl_qgroup_limit_args args = {
        .lim = {.flags = BTRFS_QGROUP_LIMIT_MAX_RFER, .max_rfer = bytes}};
    if (warden->driver == STORAGE_BTRFS && ioctl(disk, BTRFS_IOC_QGROUP_LIMIT, &args) < 0)
        return error_system(err, "setting the disk's quota");
    return 0;
}

int quota_set(const struct warden *warden, int disk, int64_t limit_mb, struct error *err)
{
    /* However much it was promised, no one sandbox may leave the others with nothing. */
    limit_mb = MIN(limit_mb, warden->pool_mb / 4 * 3);

    /* Even deleting a file takes a little room. */
    return limit(warden, disk,
                 (uint64_t)MAX(limit_mb - quota_inherited(disk) / (int64_t)MIB, 2) * MIB, err);
}

int quota_lift(const struct warden *warden, int disk, struct error *err)
{
    return limit(warden, disk, UINT64_MAX, err);
}

/* What has been written, and what is about to be. */
int64_t quota_usage(const struct warden *warden, int disk)
{
    static const char *const parts[] = {"referenced", "rsv_data", "rsv_meta_pertrans"};
    int64_t bytes = quota_inherited(disk), id = subvolume_id(disk);
    for (size_t i = 0; i < COUNT(parts) && warden->driver == STORAGE_BTRFS; i++)
        bytes += file_read_number(AT_FDCWD, SHORT_PATH("/sys/fs/btrfs/%s/qgroups/0_%" PRId64 "/%s",
                                                       warden->pool_uuid, id, parts[i]));
    return bytes;
}

int64_t quota_inherited(int disk)
{
    return file_read_number(disk, INHERITED);
}

int quota_set_inherited(const struct warden *warden, int disk, int64_t bytes, struct error *err)
{
    struct error before_simple_quotas;
    auto_buf struct buf mode = BUF(64);
    (void)file_read(AT_FDCWD, SHORT_PATH("/sys/fs/btrfs/%s/qgroups/mode", warden->pool_uuid), &mode,
                    &before_simple_quotas);
    if (!text_after(buf_str(&mode), "squota"))
        return 0;

    auto_fd int file = file_open_beneath(disk, INHERITED, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    if (file < 0 || dprintf(file, "%" PRId64 "\n", bytes) < 0)
        return error_path(err, "noting the size of a copy");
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
static void drop_unused_groups(int pool, uint64_t newest)
{
    for (uint64_t id = BTRFS_FIRST_FREE_OBJECTID;; id++) {
        if (find_item(pool, BTRFS_QUOTA_TREE_OBJECTID, 0, BTRFS_QGROUP_INFO_KEY, &id) < 1 ||
            id >= newest)
            return;
        struct btrfs_ioctl_qgroup_create_args group = {.create = false, .qgroupid = id};
        if (find_item(pool, BTRFS_ROOT_TREE_OBJECTID, id, BTRFS_ROOT_ITEM_KEY, &(uint64_t){0}) == 0)
            (void)ioctl(pool, BTRFS_IOC_QGROUP_CREATE, &group);
    }
}

int quota_delete_subvolume(int pool, int disk, const char *name)
{
    struct btrfs_ioctl_vol_args args = {0};
    text_format(args.name, sizeof args.name, "%s", name);
    int64_t id = subvolume_id(disk);
    if (id < 0 || ioctl(pool, BTRFS_IOC_SNAP_DESTROY, &args) < 0)
        return -1;
    if (id % REMOVALS_PER_SWEEP == 0)
        drop_unused_groups(pool, (uint64_t)id);
    return 0;
}
