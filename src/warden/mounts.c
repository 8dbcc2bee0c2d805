#include "warden/mounts.h"

#include <stdarg.h>
#include <string.h>

#include "base/file.h"

int mounts_new(const char *type, unsigned attributes, struct error *err, const char *options, ...)
{
    char list[512];
    va_list args;
    va_start(args, options);
    vsnprintf(list, sizeof list, options, args);
    va_end(args);

    auto_fd int context = fsopen(type, FSOPEN_CLOEXEC);
    if (context < 0)
        return error_system(err, "mounting %s", type);
    for (char *rest = list, *value; (value = strsep(&rest, ","));) {
        const char *key = strsep(&value, "=");
        if (fsconfig(context, value ? FSCONFIG_SET_STRING : FSCONFIG_SET_FLAG, key, value, 0) < 0)
            return error_system(err, "mounting %s with the option %s", type, key);
    }

    int mount = -1;
    if (fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0 ||
        (mount = fsmount(context, FSMOUNT_CLOEXEC, attributes)) < 0)
        return error_system(err, "mounting %s", type);
    return mount;
}

int mounts_clone(int dir, const char *path, unsigned attributes, int user_namespace,
                 struct error *err)
{
    auto_fd int mount =
        open_tree(dir, path, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_SYMLINK_NOFOLLOW);
    if (mount < 0)
        return error_system(err, "binding %s", path);

    const unsigned all =
        MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV | MOUNT_ATTR_NOEXEC;
    struct mount_attr change = {.attr_set = attributes, .attr_clr = all & ~attributes};
    if (user_namespace >= 0) {
        change.attr_set |= MOUNT_ATTR_IDMAP;
        change.userns_fd = (uint64_t)user_namespace;
    }
    if (mount_setattr(mount, "", AT_EMPTY_PATH, &change, sizeof change) == 0)
        return fd_take(&mount);

    /* From a user namespace, what the host's mount forbids stays forbidden. */
    change.attr_clr = 0;
    if (errno == EPERM && mount_setattr(mount, "", AT_EMPTY_PATH, &change, sizeof change) == 0)
        return fd_take(&mount);
    if (user_namespace >= 0 && errno == EINVAL)
        return error_set(err, ERROR_UNSUPPORTED,
                         "the file system under %s cannot map ids: keep the state directory on "
                         "ext4, XFS or btrfs",
                         path);
    return error_system(err, "binding %s", path);
}

int mounts_attach_at(int mount, int target, const char *name, struct error *err)
{
    if (target < 0 ||
        move_mount(mount, "", target, "", MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) < 0)
        return error_system(err, "mounting on %s", name);
    return 0;
}

int mounts_attach(int mount, int dir, const char *path, struct error *err)
{
    auto_fd int target = file_open_beneath(dir, path, O_PATH, 0);
    return mounts_attach_at(mount, target, path, err);
}
