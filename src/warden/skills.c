/* The path is fixed and crosses no link. Whatever the sandbox has put there, all that can happen
 * is that a folder of its own becomes read-only, or that such a mount is undone. */
#include "warden/skills.h"

#include "base/file.h"
#include "warden/mounts.h"
#include "warden/record.h"
#include "wire/skills.h"

#include <sched.h>

/* With RESOLVE_NO_XDEV this finds only the sandbox's own disk: no volume, and no host's folder. */
static int open_folder(uint64_t resolve)
{
    return file_open(AT_FDCWD, SKILLS_FOLDER, O_PATH | O_DIRECTORY, 0,
                     RESOLVE_NO_SYMLINKS | resolve);
}

/* Only a mount that was made here shows the root's own file system in another place. */
static bool is_protected(int folder)
{
    struct statx root, found;
    return statx(AT_FDCWD, "/", 0, 0, &root) == 0 &&
           statx(folder, "", AT_EMPTY_PATH, 0, &found) == 0 &&
           (found.stx_attributes & STATX_ATTR_MOUNT_ROOT) &&
           found.stx_dev_major == root.stx_dev_major && found.stx_dev_minor == root.stx_dev_minor;
}

static int protect(int folder, struct error *err)
{
    auto_fd int mount = mounts_clone(
        folder, ".", MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV, -1, err);
    return mount < 0 ? -1 : mounts_attach_at(mount, folder, SKILLS_FOLDER, err);
}

int skills_protect_at_start(struct error *err)
{
    auto_fd int folder = open_folder(RESOLVE_NO_XDEV);
    auto_fd int mark = file_open_beneath(folder, SKILLS_MARK, O_PATH | O_NOFOLLOW, 0);
    return mark < 0 ? 0 : protect(folder, err);
}

/* By the working directory, as the only /proc in sight is the sandbox's. */
static int expose(int folder, struct error *err)
{
    if (fchdir(folder) < 0 || umount2(".", MNT_DETACH) < 0)
        return error_system(err, "unmounting " SKILLS_FOLDER);
    return 0;
}

static int change(bool read_only, struct error *err)
{
    auto_fd int seen = open_folder(0);
    if (seen < 0 && errno == ENOENT && !read_only)
        return 0;
    if (seen >= 0 && is_protected(seen))
        return read_only ? 0 : expose(seen, err);

    auto_fd int folder = open_folder(RESOLVE_NO_XDEV);
    if (folder < 0)
        return error_set(err, ERROR_INVALID,
                         SKILLS_FOLDER " must be a folder on the sandbox's own disk, and a file, "
                                       "a link or a mount is in the way");
    return read_only ? protect(folder, err) : 0;
}

int skills_protect(const struct warden *warden, const struct frame *request,
                   struct channel *gateway, struct error *err)
{
    const char *id = request_name(request, WARDEN_ID, err);
    auto_record struct record record = {.fd = -1};
    if (!id || record_open(warden, id, 0, &record, err) < 0)
        return -1;
    auto_fd int guest = record_open_guest(&record, err);
    if (guest < 0)
        return -1;
    /* Every path now leads to the sandbox's files, so nothing after this may load or run one. */
    if (setns(guest, CLONE_NEWNS) < 0)
        return error_system(err, "entering the sandbox's mounts");
    return change(frame_int(request, WARDEN_READ_ONLY, true), err);
}
