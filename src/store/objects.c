#include "store/objects.h"

#include "base/file.h"
#include "base/random.h"
#include "base/text.h"
#include "store/s3.h"

#include <sys/file.h>
#include <sys/statvfs.h>

#define DIRECTORY "blobs"
#define HOST_RESERVE (300 * MIB)

static int directory = -1;
static bool uses_s3;

int objects_prepare(bool use_s3, struct error *err)
{
    uses_s3 = use_s3;
    auto_fd int made = file_make_dir(AT_FDCWD, DIRECTORY, 0700, err);
    if (made < 0)
        return -1;
    directory = openat(made, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return directory < 0 ? error_system(err, "opening data/" DIRECTORY) : 0;
}

struct object object_new(void)
{
    struct object object = {.is_remote = uses_s3};
    random_text(object.name, 26, TEXT_LOWER TEXT_DIGITS);
    return object;
}

int object_open_draft(int64_t size, struct error *err)
{
    struct statvfs host;
    if (fstatvfs(directory, &host) == 0 &&
        host.f_bavail * host.f_frsize < (uint64_t)size + HOST_RESERVE)
        return error_set(err, ERROR_UNAVAILABLE, "the server's disk is full");
    int fd = openat(directory, ".", O_RDWR | O_TMPFILE | O_CLOEXEC, 0600);
    return fd < 0 ? error_system(err, "making a file in data/" DIRECTORY) : fd;
}

int object_store(const struct object *object, int draft, int64_t size, const char *sha256,
                 bool durably, struct error *err)
{
    if (object->is_remote)
        return s3_put(object->name, draft, size, sha256, err);
    if (linkat(AT_FDCWD, file_fd_path(draft, NULL).text, directory, object->name,
               AT_SYMLINK_FOLLOW) < 0 ||
        (durably && (fsync(draft) < 0 || fsync(directory) < 0)))
        return error_system(err, "saving a file in data/" DIRECTORY);
    return 0;
}

int objects_sync(struct error *err)
{
    return uses_s3 || syncfs(directory) == 0 ? 0 : error_system(err, "saving data/" DIRECTORY);
}

static int check_reachable(const struct object *object, struct error *err)
{
    return !object->is_remote || uses_s3
               ? 0
               : error_set(err, ERROR_UNAVAILABLE,
                           "it is in S3, and artifacts.s3 is no longer set");
}

int object_open(const struct object *object, int64_t size, struct error *err)
{
    if (!object->is_remote) {
        int fd = openat(directory, object->name, O_RDONLY | O_CLOEXEC);
        return fd < 0 ? error_path(err, "opening its contents") : fd;
    }
    auto_fd int copy = check_reachable(object, err) < 0 ? -1 : object_open_draft(size, err);
    if (copy < 0 || s3_get(object->name, copy, err) < 0)
        return -1;
    return lseek(copy, 0, SEEK_SET) < 0 ? error_system(err, "reading its contents")
                                        : fd_take(&copy);
}

int objects_hold(struct error *err)
{
    return flock(directory, LOCK_EX) < 0 ? error_system(err, "locking data/" DIRECTORY) : 0;
}

bool objects_are_held(void)
{
    auto_fd int own = openat(directory, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return own < 0 || flock(own, LOCK_SH | LOCK_NB) < 0;
}

int object_delete(const struct object *object, struct error *err)
{
    if (object->is_remote)
        return check_reachable(object, err) < 0 ? -1 : s3_delete(object->name, err);
    return unlinkat(directory, object->name, 0) < 0 && errno != ENOENT
               ? error_system(err, "removing a file in data/" DIRECTORY)
               : 0;
}
