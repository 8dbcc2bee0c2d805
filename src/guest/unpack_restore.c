#include "guest/unpack.h"

#include "guest/extract.h"

struct restore {
    const struct job *job;
    struct path aside; /* where each file is made */
    bool replaces;
    struct error failure; /* the first */
};

/* An empty directory gives way too. */
static int move_into_place(const struct restore *restore, const struct path *path,
                           struct error *err)
{
    auto_fd int parent = path_open_parent(path, &restore->job->account, err);
    if (parent < 0)
        return -1;
    (void)unlinkat(parent, path_name(path), AT_REMOVEDIR);
    return renameat(AT_FDCWD, restore->aside.text, parent, path_name(path)) < 0
               ? error_path(err, "making it")
               : 0;
}

static int take_entry(struct archive *archive, struct archive_entry *entry, void *context,
                      struct error *err)
{
    struct restore *restore = context;
    struct path name, path = restore->job->path;
    struct stat status;
    bool is_dir = archive_entry_filetype(entry) == AE_IFDIR;
    if (tar_read_name(archive_entry_pathname(entry), &name, err) < 0)
        return -1;
    if (name.text[1] && !path_append(&path, name.text + 1))
        return error_set(err, ERROR_INVALID, "the path for %s is too long", name.text + 1);
    if (lstat(path.text, &status) == 0 &&
        (!restore->replaces || (is_dir && path_is_directory(&path))))
        return 0;

    archive_entry_set_uid(entry, restore->job->account.uid);
    archive_entry_set_gid(entry, restore->job->account.gid);
    if (extract_entry(archive, entry, is_dir ? &path : &restore->aside, NULL,
                      &restore->job->account, err) == 0 &&
        (is_dir || move_into_place(restore, &path, err) == 0))
        return 0;
    unlink(restore->aside.text);
    error_prefix(err, "%s", path.text);
    if (!restore->failure.message[0])
        restore->failure = *err;
    return 0;
}

int unpack_restore(struct job *job, struct error *err)
{
    struct restore restore = {.job = job, .replaces = frame_int(job->request, GUEST_FORCE, false)};
    if (tar_read_name(frame_str(job->request, GUEST_TARGET), &restore.aside, err) < 0 ||
        tar_receive(job, take_entry, &restore, err) < 0)
        return -1;
    *err = restore.failure;
    return err->message[0] ? -1 : 0;
}
