#include "guest/volume.h"

#include "base/file.h"
#include "base/random.h"
#include "base/text.h"
#include "guest/entry.h"
#include "guest/transfer.h"

#include <sys/stat.h>

struct attributes {
    uid_t uid;
    gid_t gid;
    mode_t mode;
};

static struct attributes read_attributes(const struct frame *request, struct attributes absent)
{
    return (struct attributes){(uid_t)frame_int(request, GUEST_UID, absent.uid),
                               (gid_t)frame_int(request, GUEST_GID, absent.gid),
                               (mode_t)frame_int(request, GUEST_MODE, absent.mode) & ALLPERMS};
}

static int settle(int fd, struct attributes wanted)
{
    if (fchown(fd, wanted.uid, wanted.gid) < 0 || fchmod(fd, wanted.mode) < 0)
        return -1;
    return fsync(fd) < 0 && errno != EINVAL ? -1 : 0; /* as it is for a pipe */
}

static int sync_directory(int dir, const struct path *path, struct error *err)
{
    auto_fd int fd = path_open(dir, ".", O_RDONLY);
    return fsync(fd) < 0 ? error_path(err, "saving %s", path->text) : 0;
}

static int answer(struct job *job, int parent, struct error *err)
{
    return sync_directory(parent, &job->path, err) < 0
               ? -1
               : entry_add(&job->gateway->out, &job->path, err);
}

static int already_exists(const struct path *path, struct error *err)
{
    return error_set(err, ERROR_EXISTS, "%s already exists", path->text);
}

/* The file has no name until it is whole. */
static int name_file(struct job *job, int fd, int parent, bool replace)
{
    char number[16], draft[32] = ".hutch-";
    text_format(number, sizeof number, "%d", fd);
    random_text(draft + strlen(draft), 16, TEXT_LOWER);
    const char *name = path_name(&job->path);
    if (linkat(job->descriptors, number, parent, replace ? draft : name, AT_SYMLINK_FOLLOW) < 0)
        return -1;
    if (!replace || renameat(parent, draft, parent, name) == 0)
        return 0;
    int cause = errno;
    unlinkat(parent, draft, 0);
    errno = cause;
    return -1;
}

int volume_put(struct job *job, struct error *err)
{
    struct stat old;
    bool force = frame_int(job->request, GUEST_FORCE, false);
    auto_fd int parent = path_open_parent(&job->path, force ? &job->account : NULL, err);
    if (parent < 0)
        return -1;
    bool exists = fstatat(parent, path_name(&job->path), &old, AT_SYMLINK_NOFOLLOW) == 0;
    if (exists && (!force || S_ISDIR(old.st_mode)))
        return already_exists(&job->path, err);

    const struct attributes wanted = read_attributes(
        job->request, exists && S_ISREG(old.st_mode)
                          ? (struct attributes){old.st_uid, old.st_gid, old.st_mode}
                          : (struct attributes){job->account.uid, job->account.gid, 0644});
    auto_fd int fd = path_open(parent, ".", O_WRONLY | O_TMPFILE);
    if (fd >= 0 && transfer_receive(job, fd, err) < 0)
        return -1;
    if (fd < 0 || settle(fd, wanted) < 0 || name_file(job, fd, parent, force) < 0 || fsync(fd) < 0)
        return error_path(err, "writing %s", job->path.text);

    return answer(job, parent, err);
}

int volume_make_dir(struct job *job, struct error *err)
{
    const struct attributes wanted = read_attributes(
        job->request, (struct attributes){job->account.uid, job->account.gid, 0755});
    const struct account owner = {.uid = wanted.uid, .gid = wanted.gid};
    bool force = frame_int(job->request, GUEST_FORCE, false);
    auto_fd int parent = path_open_parent(&job->path, force ? &owner : NULL, err);
    if (parent < 0)
        return -1;

    bool made = mkdirat(parent, path_name(&job->path), 0700) == 0;
    if (!made && errno != EEXIST)
        return error_path(err, "making the directory %s", job->path.text);
    auto_fd int dir = path_open(parent, path_name(&job->path), O_RDONLY | O_DIRECTORY);
    if (!made && (!force || dir < 0))
        return already_exists(&job->path, err);
    if (made && settle(dir, wanted) < 0)
        return error_path(err, "making the directory %s", job->path.text);

    return answer(job, parent, err);
}

int volume_change(struct job *job, struct error *err)
{
    struct stat old;
    auto_fd int fd = path_open(AT_FDCWD, job->path.text, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || fstat(fd, &old) < 0 ||
        settle(fd, read_attributes(job->request,
                                   (struct attributes){old.st_uid, old.st_gid, old.st_mode})) < 0)
        return error_path(err, "changing %s", job->path.text);
    return entry_add(&job->gateway->out, &job->path, err);
}

int volume_remove(struct job *job, struct error *err)
{
    if (text_equal(job->path.text, "/"))
        return error_set(err, ERROR_INVALID, "/ cannot be removed: destroy the volume instead");
    auto_fd int existing = entry_open(AT_FDCWD, job->path.text);
    if (existing < 0)
        return error_path(err, "removing %s", job->path.text);

    auto_fd int parent = path_open_parent(&job->path, NULL, err);
    if (parent < 0 || file_remove_tree(parent, path_name(&job->path), err) < 0)
        return -1;
    return sync_directory(parent, &job->path, err);
}
