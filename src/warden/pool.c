#include "warden/pool.h"

#include <inttypes.h>
#include <linux/btrfs.h>
#include <linux/fs.h>
#include <linux/loop.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "base/log.h"
#include "warden/mounts.h"
#include "warden/program.h"

#define POOL "pool.img"
#define POOL_DRAFT "pool.img.new"
#define DEFAULT_SIZE_MB 16384
#define SMALLEST_SIZE_MB 1024
#define METADATA_CHUNK_MB 256
#define HOST_RESERVE_MB 256    /* for the database and the records */
#define ENABLE_SIMPLE_QUOTAS 4 /* since Linux 6.7 */

static int64_t free_mb(const char *path)
{
    struct statvfs status;
    return statvfs(path, &status) < 0 ? 0 : (int64_t)(status.f_bavail * status.f_frsize / MIB);
}

/* A sparse pool turns read-only for every sandbox, and loses data, if the host fills under it. */
static int preallocate(int file, int64_t from_mb, int64_t to_mb, struct error *err)
{
    int64_t available = free_mb(".");
    if (to_mb - from_mb + HOST_RESERVE_MB > available)
        return error_set(err, ERROR_NO_SPACE,
                         "it needs %" PRId64 " MiB more and the host has %" PRId64
                         " MiB free: free some, or lower storage.pool_gb",
                         to_mb - from_mb + HOST_RESERVE_MB, available);
    if (fallocate(file, 0, 0, to_mb * (off_t)MIB) < 0)
        return error_system(err, "allocating " POOL);
    return 0;
}

static int format_draft(int64_t size_mb, struct error *err)
{
    auto_fd int file = open(POOL_DRAFT, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (file < 0)
        return error_system(err, "making " POOL_DRAFT);
    if (size_mb == 0)
        size_mb = MAX(SMALLEST_SIZE_MB, MIN(DEFAULT_SIZE_MB, free_mb(".") / 2 / 1024 * 1024));

    /* On a host that has btrfs itself, copy-on-write would undo the preallocation. */
    (void)ioctl(file, FS_IOC_SETFLAGS, &(int){FS_NOCOW_FL});
    if (preallocate(file, 0, size_mb, err) < 0)
        return -1;

    const char *const argv[] = {"mkfs.btrfs",    "--quiet",  "--nodiscard", "--metadata=single",
                                "--label=hutch", POOL_DRAFT, NULL};
    auto_fd int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    pid_t mkfs = program_start(argv, -1, nowhere, err);
    if (mkfs < 0 || program_wait(mkfs, argv[0], err) < 0)
        return -1;
    if (fsync(file) < 0 || rename(POOL_DRAFT, POOL) < 0)
        return error_system(err, "saving " POOL);
    if (size_mb >= SMALLEST_SIZE_MB) /* or it is only a trial */
        log_info("made a storage pool of %" PRId64 " GiB", size_mb / 1024);
    return 0;
}

/* Returns a new loop device for `file`, which goes away with the last mount that uses it. */
static int attach_loop(int file, struct short_path *device, struct error *err)
{
    auto_fd int control = open("/dev/loop-control", O_RDWR | O_CLOEXEC);
    struct loop_config config = {
        .fd = (uint32_t)file,
        .block_size = 4096,
        .info.lo_flags = LO_FLAGS_AUTOCLEAR | LO_FLAGS_DIRECT_IO,
    };
    for (int attempt = 0; control >= 0 && attempt < 100; attempt++) {
        text_format(device->text, sizeof device->text, "/dev/loop%d",
                    ioctl(control, LOOP_CTL_GET_FREE));
        auto_fd int loop = open(device->text, O_RDWR | O_CLOEXEC);
        if (loop >= 0 && ioctl(loop, LOOP_CONFIGURE, &config) == 0)
            return fd_take(&loop);
        if (errno != EBUSY) /* which means that another program took it first */
            break;
    }
    return error_system(err, "attaching " POOL " to a loop device");
}

static int find_loop(const struct stat *pool, struct short_path *device)
{
    auto_dir DIR *devices = opendir("/sys/block");
    for (const char *name; devices && (name = file_next_name(devices));) {
        if (!text_after(name, "loop"))
            continue;
        struct loop_info64 info;
        text_format(device->text, sizeof device->text, "/dev/%s", name);
        auto_fd int loop = open(device->text, O_RDWR | O_CLOEXEC);
        if (loop >= 0 && ioctl(loop, LOOP_GET_STATUS64, &info) == 0 &&
            info.lo_device == pool->st_dev && info.lo_inode == pool->st_ino)
            return fd_take(&loop);
    }
    return -1;
}

/* Sandboxes keep the pool attached after a server has gone, and a second device on the same file
 * would be a second file system writing over the first. The loop driver holds on to the descriptor
 * that it is given, and so to its lock: a locked pool is an attached one. */
static int open_loop(int file, const struct stat *pool, struct short_path *device,
                     struct error *err)
{
    for (int attempt = 0; attempt < 1500; attempt++, clock_sleep_ms(20)) {
        if (flock(file, LOCK_EX | LOCK_NB) == 0)
            return attach_loop(file, device, err);
        int loop = find_loop(pool, device);
        if (loop >= 0)
            return loop;
    }
    return error_set(err, ERROR_INTERNAL, POOL " is locked, yet on no loop device");
}

/* Does nothing if they are on. Full quotas can stall creates for seconds while space is freed. */
static int enable_quotas(int mount, struct error *err)
{
    struct btrfs_ioctl_quota_ctl_args simple = {.cmd = ENABLE_SIMPLE_QUOTAS};
    struct btrfs_ioctl_quota_ctl_args full = {.cmd = BTRFS_QUOTA_CTL_ENABLE};
    if (ioctl(mount, BTRFS_IOC_QUOTA_CTL, &simple) < 0 &&
        ioctl(mount, BTRFS_IOC_QUOTA_CTL, &full) < 0)
        return error_system(err, "enabling quotas");
    return 0;
}

static int identify_pool(struct warden *warden, int root, struct error *err)
{
    char hex[2 * BTRFS_FSID_SIZE + 1];
    struct btrfs_ioctl_fs_info_args info = {0};
    if (ioctl(root, BTRFS_IOC_FS_INFO, &info) < 0)
        return error_system(err, "examining " POOL);
    text_hex(info.fsid, sizeof info.fsid, hex);
    text_format(warden->pool_uuid, sizeof warden->pool_uuid, "%.8s-%.4s-%.4s-%.4s-%.12s", hex,
                hex + 8, hex + 12, hex + 16, hex + 20);
    return 0;
}

static int mount_pool(struct warden *warden, int64_t size_mb, struct error *err)
{
    struct stat status;
    auto_fd int file = open(POOL, O_RDWR | O_CLOEXEC);
    if (file < 0 || fstat(file, &status) < 0)
        return error_system(err, "opening " POOL);
    int64_t present_mb = status.st_size / (off_t)MIB;
    if (size_mb && size_mb < present_mb)
        return error_set(err, ERROR_INVALID,
                         "it cannot shrink: set storage.pool_gb to at least %" PRId64,
                         present_mb / 1024);
    if (size_mb > present_mb && preallocate(file, present_mb, size_mb, err) < 0)
        return -1;

    struct short_path device;
    auto_fd int loop = open_loop(file, &status, &device, err);
    if (loop < 0)
        return -1;
    /* A discard would punch a hole in the file. Without the ratio, data can take all but the first
     * 8 MiB of room for metadata, and then no overlay can be mounted. */
    auto_fd int mount =
        mounts_new("btrfs", MOUNT_ATTR_NOATIME | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOSUID, err,
                   "source=%s,nodiscard,metadata_ratio=4", device.text);
    if (mount < 0 || mounts_attach(mount, AT_FDCWD, "disks", err) < 0)
        return -1;

    struct btrfs_ioctl_vol_args whole_device = {.name = "max"};
    auto_fd int root = open("disks", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (root < 0 || ioctl(loop, LOOP_SET_CAPACITY) < 0 ||
        ioctl(root, BTRFS_IOC_RESIZE, &whole_device) < 0)
        return error_system(err, "fitting the file system to " POOL);
    warden->pool_mb = MAX(size_mb, present_mb);
    return enable_quotas(root, err) < 0 ? -1 : identify_pool(warden, root, err);
}

static bool holds_plain_disks(void)
{
    auto_dir DIR *disks = opendir("disks");
    return disks && file_next_name(disks);
}

/* Names what btrfs needs and this host lacks, if anything. */
static const char *missing_support(void)
{
    auto_fd int context = fsopen("btrfs", FSOPEN_CLOEXEC);
    if (context < 0)
        return "the kernel has no btrfs";
    return access("/dev/loop-control", W_OK) < 0 ? "there are no loop devices" : NULL;
}

/* Returns 0 with the pool made and mounted, or 1 with the reason in `err` if btrfs cannot be had
 * here. */
static int create_pool(struct warden *warden, int64_t size_mb, struct error *err)
{
    const char *obstacle =
        holds_plain_disks() ? "disks/ holds plain directories" : missing_support();
    if (obstacle) {
        error_fill(err, ERROR_UNSUPPORTED, "%s", obstacle);
        return 1;
    }
    if (format_draft(size_mb, err) < 0) {
        unlink(POOL_DRAFT);
        return err->kind == ERROR_NOT_FOUND ? 1 : -1; /* no mkfs.btrfs */
    }
    if (mount_pool(warden, size_mb, err) == 0)
        return 0;
    umount2("disks", MNT_DETACH);
    unlink(POOL);
    warden->pool_mb = 0;
    return 1;
}

int pool_open(struct warden *warden, int64_t size_mb, struct error *err)
{
    bool exists = access(POOL, F_OK) == 0;
    if (warden->driver == STORAGE_DIRECTORY && exists)
        return error_set(err, ERROR_INVALID,
                         "storage.driver is \"directory\", but sandboxes' disks are in " POOL
                         ": set it to auto, or use another state directory");
    if (warden->driver == STORAGE_DIRECTORY)
        return 0;

    int result = exists ? mount_pool(warden, size_mb, err) : create_pool(warden, size_mb, err);
    if (result > 0 && warden->driver == STORAGE_AUTO && size_mb == 0) {
        log_warning("no storage pool can be made: %s", err->message);
        warden->driver = STORAGE_DIRECTORY;
        return 0;
    }
    warden->driver = STORAGE_BTRFS;
    return result == 0 ? 0 : -1;
}

static int64_t data_mb(const struct warden *warden, const char *counter)
{
    const char *path =
        SHORT_PATH("/sys/fs/btrfs/%s/allocation/data/%s", warden->pool_uuid, counter);
    return file_read_number(AT_FDCWD, path) / (int64_t)MIB;
}

/* statvfs learns of a write only when btrfs next commits, which may be 30 s later. And while the
 * chunks that are set aside for metadata are empty, it often counts them as free. */
int64_t pool_room_mb(const struct warden *warden)
{
    if (warden->driver != STORAGE_BTRFS)
        return free_mb("disks");

    /* In the order in which bytes pass through them, so that none slips between two readings. */
    int64_t pending = data_mb(warden, "bytes_may_use");
    pending += data_mb(warden, "bytes_reserved");
    int64_t set_aside = MAX(warden->pool_mb / 16, MIN(warden->pool_mb / 5, METADATA_CHUNK_MB));
    int64_t unused = warden->pool_mb - set_aside - data_mb(warden, "bytes_used"),
            shown = free_mb("disks");
    return MAX(MIN(unused, shown) - pending, 0);
}

int pool_check_room(const struct warden *warden, struct error *err)
{
    int64_t left = pool_room_mb(warden);
    if (left < warden->reserve_mb)
        return error_set(
            err, ERROR_NO_SPACE,
            "the storage for sandboxes has %" PRId64 " MiB left, less than its reserve of %" PRId64
            " MiB: kill some sandboxes, or have the operator %s",
            left, warden->reserve_mb,
            warden->driver == STORAGE_BTRFS ? "raise storage.pool_gb" : "free some disk space");
    left = free_mb(".");
    if (left < HOST_RESERVE_MB)
        return error_set(
            err, ERROR_NO_SPACE,
            "the host's disk has only %" PRId64 " MiB left: have the operator free some", left);
    return 0;
}

void pool_reclaim(const struct warden *warden)
{
    auto_fd int root = open("disks", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    /* A sync wakes the thread that drops deleted subvolumes; a later one releases what it freed. */
    for (int round = 0; round < 5 && warden->driver == STORAGE_BTRFS; round++) {
        if (pool_room_mb(warden) >= 2 * warden->reserve_mb || ioctl(root, BTRFS_IOC_SYNC) < 0)
            return;
        clock_sleep_ms(200);
    }
}

int pool_sync(struct error *err)
{
    auto_fd int root = open("disks", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return root < 0 || syncfs(root) < 0 ? error_path(err, "writing the sandbox's files to disk")
                                        : 0;
}
