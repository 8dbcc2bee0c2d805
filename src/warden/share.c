#include "warden/share.h"

#include "base/file.h"
#include "warden/disk.h"
#include "warden/folder.h"
#include "warden/mounts.h"
#include "warden/pool.h"

#include <sys/file.h>
#include <sys/mount.h>
#include <sys/stat.h>

#define USUAL_USER 1000

static bool read_one(struct field field, struct shared *shared)
{
    struct frame frame;
    struct error malformed;
    if (frame_parse(field.value, field.len, &frame, &malformed) < 1)
        return false;
    const char *path = frame_str(&frame, WARDEN_PATH);
    *shared = (struct shared){
        .path = path ? text_after(path, "/") : NULL,
        .volume = frame_str(&frame, WARDEN_ID),
        .volume_mb = frame_int(&frame, WARDEN_DISK_MB, 0),
        .folder = frame_str(&frame, WARDEN_FOLDER),
        .read_only = frame_int(&frame, WARDEN_READ_ONLY, true),
        .user = (uid_t)frame_int(&frame, WARDEN_USER, 0),
        .group = (gid_t)frame_int(&frame, WARDEN_GROUP, 0),
    };
    return shared->path && shared->user < RANGE_SIZE && shared->group < RANGE_SIZE &&
           (shared->folder ? !shared->volume
                           : warden_name_valid(shared->volume) && shared->volume_mb > 0);
}

int shares_read(const struct frame *request, struct shares *shares, struct error *err)
{
    *shares = (struct shares){0};
    frame_foreach (request, WARDEN_MOUNT, field) {
        struct shared *shared = &shares->items[shares->count];
        if (shares->count++ == WARDEN_MOUNTS_MAX || !read_one(field, shared))
            return error_set(err, ERROR_INTERNAL, "the warden was sent a malformed mount");
        shares->has_volume |= !shared->folder;
        shares->writes_to_host |= shared->folder && !shared->read_only;
    }
    return 0;
}

int share_open(const struct warden *warden, const struct shared *shared, uid_t first_id,
               int user_namespace, struct error *err)
{
    if (shared->folder)
        return folder_mount(warden, shared->folder, shared->read_only, first_id + shared->user,
                            first_id + shared->group, err);
    auto_fd int uncopied = disk_lock(shared->volume, LOCK_EX, err);
    if (uncopied < 0 || disk_set_limit(warden, shared->volume, shared->volume_mb, err) < 0)
        return -1;
    return mounts_clone(AT_FDCWD, SHORT_PATH("disks/%s/upper", shared->volume),
                        MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV, user_namespace, err);
}

/* Each new directory belongs to whoever has the one above it. */
static int make_way(int root, const char *path)
{
    auto_free char *copy = strdup(path);
    auto_fd int dir = copy ? openat(root, ".", O_PATH | O_CLOEXEC) : -1;
    for (char *rest = copy, *name; dir >= 0 && (name = strsep(&rest, "/"));) {
        struct stat owner;
        auto_fd int above = fd_take(&dir);
        if (mkdirat(above, name, 0755) == 0 &&
            (fstat(above, &owner) < 0 ||
             fchownat(above, name, owner.st_uid, owner.st_gid, AT_SYMLINK_NOFOLLOW) < 0))
            return -1;
        dir = file_open_beneath(above, name, O_PATH | O_DIRECTORY, 0);
    }
    return fd_take(&dir);
}

int share_attach(const struct shared *shared, int mount, int root, struct error *err)
{
    auto_fd int target =
        *shared->path && !strstr(shared->path, "..") ? make_way(root, shared->path) : -1;
    if (target < 0)
        return error_set(err, ERROR_INVALID,
                         "nothing can be mounted on /%s: there is a file or a link in the way",
                         shared->path);
    if (mounts_attach_at(mount, target, shared->path, err) < 0)
        return -1;
    return shared->folder && !shared->read_only ? folder_guard_git(mount, err) : 0;
}

int share_make_volume(const struct warden *warden, const struct frame *request,
                      struct channel *gateway, struct error *err)
{
    const char *id = request_name(request, WARDEN_ID, err);
    if (!id || pool_check_room(warden, err) < 0 || disk_create(warden, id, err) < 0)
        return -1;
    const uid_t user = warden->stored_root + USUAL_USER;
    if (chown(SHORT_PATH("disks/%s/upper", id), user, user) < 0)
        return error_system(err, "giving the volume to its user");
    return pool_sync(err);
}
