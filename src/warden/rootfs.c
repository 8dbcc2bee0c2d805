#include "warden/rootfs.h"

#include <inttypes.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "base/random.h"
#include "warden/mounts.h"

#define INERT (MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC)
#define TTY_GROUP 5
#define MAX_TERMINALS 64 /* the host has about 3,000 for all of its containers */

static const struct {
    const char *name;
    unsigned major, minor;
} devices[] = {
    {"null", 1, 3},   {"zero", 1, 5},    {"full", 1, 7},
    {"random", 1, 8}, {"urandom", 1, 9}, {"tty", 5, 0},
};

static const struct {
    const char *name, *target;
} device_links[] = {
    {"fd", "/proc/self/fd"},       {"stdin", "/proc/self/fd/0"}, {"stdout", "/proc/self/fd/1"},
    {"stderr", "/proc/self/fd/2"}, {"ptmx", "pts/ptmx"},
};

/* Root in the sandbox is nobody to the host, so most of these are closed to it already. They are
 * covered all the same, and so is what merely tells of the host and its other sandboxes. */
static const char *const read_only[] = {"proc/sys", "proc/sysrq-trigger", "proc/irq", "proc/bus"};
static const char *const hidden[] = {
    "proc/acpi",
    "proc/asound",
    "proc/cmdline",
    "proc/fs",
    "proc/kcore",
    "proc/key-users",
    "proc/keys",
    "proc/latency_stats",
    "proc/scsi",
    "proc/timer_list",
    "sys/devices/virtual/block",
    "sys/devices/virtual/dmi",
    "sys/devices/virtual/powercap",
    "sys/firmware",
    "sys/fs",
};

static int fill_dev(int dev, bool borrows_devices, struct error *err)
{
    static const char *const directories[] = {"pts", "shm", "mqueue"};
    for (size_t i = 0; i < COUNT(directories); i++)
        if (mkdirat(dev, directories[i], text_equal(directories[i], "shm") ? 01777 : 0755) < 0)
            return error_system(err, "making /dev/%s", directories[i]);
    for (size_t i = 0; i < COUNT(devices); i++)
        if (mknodat(dev, devices[i].name, (borrows_devices ? S_IFREG : S_IFCHR) | 0666,
                    makedev(devices[i].major, devices[i].minor)) < 0)
            return error_system(err, "making /dev/%s", devices[i].name);
    for (size_t i = 0; i < COUNT(device_links); i++)
        if (symlinkat(device_links[i].target, dev, device_links[i].name) < 0)
            return error_system(err, "making /dev/%s", device_links[i].name);
    return 0;
}

int rootfs_prepare(uid_t first_id, const struct limits *limits, struct kernel_mounts *mounts,
                   struct error *err)
{
    /* /dev and /dev/shm count as the workload's memory, and no killing frees it: so they get only
     * half, and a page for the boot id. They are one file system because each that exists makes
     * every memory cgroup on the host larger. */
    const int64_t dev_bytes = limits->memory_mb / 2 * (int64_t)MIB + getpagesize();
    const unsigned with_devices = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC;
    if ((mounts->proc = mounts_new("proc", INERT, err, "source=proc")) < 0 ||
        (mounts->sys = mounts_new("sysfs", INERT | MOUNT_ATTR_RDONLY, err, "source=sysfs")) < 0 ||
        (mounts->mqueue = mounts_new("mqueue", INERT, err, "source=mqueue")) < 0 ||
        (mounts->dev =
             mounts_new("tmpfs", with_devices, err,
                        "source=dev,mode=755,size=%" PRId64 ",nr_inodes=16384", dev_bytes)) < 0 ||
        (mounts->pts = mounts_new("devpts", with_devices, err,
                                  "source=devpts,ptmxmode=0666,mode=0620,gid=%u,max=%d",
                                  first_id + TTY_GROUP, MAX_TERMINALS)) < 0)
        return -1;
    return fill_dev(mounts->dev, mounts->borrows_devices, err);
}

static int cover(int root, const char *path, const char *with, unsigned attributes,
                 struct error *err)
{
    auto_fd int mount = mounts_clone(root, with, attributes | MOUNT_ATTR_RDONLY, -1, err);
    return mount < 0 ? -1 : mounts_attach(mount, root, path, err);
}

/* A read-only mount of a device still lets it be written. */
static int borrow_devices(int root, struct error *err)
{
    for (size_t i = 0; i < COUNT(devices); i++) {
        const char *path = SHORT_PATH("/dev/%s", devices[i].name);
        auto_fd int mount = mounts_clone(
            AT_FDCWD, path, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NOEXEC, -1, err);
        if (mount < 0 || mounts_attach(mount, root, path + 1, err) < 0)
            return -1;
    }
    return 0;
}

static int cover_kernel_files(int root, struct error *err)
{
    struct stat status;
    for (size_t i = 0; i < COUNT(read_only); i++)
        if (fstatat(root, read_only[i], &status, 0) == 0 &&
            cover(root, read_only[i], read_only[i], INERT, err) < 0)
            return -1;

    /* Until /dev/pts is mounted, the directory beneath it serves as an empty one. */
    for (size_t i = 0; i < COUNT(hidden); i++)
        if (fstatat(root, hidden[i], &status, 0) == 0 &&
            cover(root, hidden[i], S_ISDIR(status.st_mode) ? "dev/pts" : "dev/null",
                  MOUNT_ATTR_NOSUID, err) < 0)
            return -1;
    return 0;
}

/* Clients compare boot ids to tell a sandbox that has started afresh from one that has resumed. */
static int replace_boot_id(int root, struct error *err)
{
    char id[38] = "";
    random_uuid(id);
    id[36] = '\n';

    auto_fd int file = file_open_beneath(root, "dev/boot_id", O_WRONLY | O_CREAT | O_EXCL, 0444);
    if (file < 0 || file_write_all(file, id, strlen(id)) < 0)
        return error_system(err, "writing the boot id");
    if (cover(root, "proc/sys/kernel/random/boot_id", "dev/boot_id", INERT, err) < 0)
        return -1;
    return unlinkat(root, "dev/boot_id", 0) < 0 ? error_system(err, "writing the boot id") : 0;
}

/* Unlike the rest of /dev, it may hold programs. */
static int open_up_shm(int root, struct error *err)
{
    auto_fd int shm = mounts_clone(root, "dev/shm", MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV, -1, err);
    return shm < 0 ? -1 : mounts_attach(shm, root, "dev/shm", err);
}

int rootfs_attach(int root, struct error *err)
{
    return mounts_attach(root, AT_FDCWD, "mnt/root", err);
}

int rootfs_enter(int root, const struct kernel_mounts *mounts, struct error *err)
{
    if (mounts_attach(mounts->proc, root, "proc", err) < 0 ||
        mounts_attach(mounts->sys, root, "sys", err) < 0 ||
        mounts_attach(mounts->dev, root, "dev", err) < 0 ||
        (mounts->borrows_devices && borrow_devices(root, err) < 0) ||
        cover_kernel_files(root, err) < 0 || replace_boot_id(root, err) < 0 ||
        mounts_attach(mounts->pts, root, "dev/pts", err) < 0 || open_up_shm(root, err) < 0 ||
        mounts_attach(mounts->mqueue, root, "dev/mqueue", err) < 0)
        return -1;

    /* This stacks the old root on the new one, from where it is detached with all beneath it. */
    if (fchdir(root) < 0 || syscall(SYS_pivot_root, ".", ".") < 0 || umount2(".", MNT_DETACH) < 0 ||
        chdir("/") < 0)
        return error_system(err, "entering the sandbox's root");

    /* A working directory left outside would be a way back to the host (CVE-2024-21626). */
    char cwd[2];
    if (!getcwd(cwd, sizeof cwd))
        return error_system(err, "checking the working directory");
    return 0;
}
