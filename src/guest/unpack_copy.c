#include "guest/unpack.h"

#include "base/text.h"
#include "guest/extract.h"

struct copy {
    struct path source; /* the part of the archive that is copied */
    struct path destination;
    bool into_directory;
    struct account owner;
    int64_t mode; /* for all of it, or -1 */
    size_t count;
};

/* What follows `above` in `path`: nothing, or something that starts with '/'. Else NULL. */
static const char *beneath(const char *above, const struct path *path)
{
    const char *rest = text_equal(above, "/") ? path->text : text_after(path->text, above);
    return rest && (!*rest || *rest == '/') ? rest : NULL;
}

/* As in a Dockerfile: a directory's contents are copied and not the directory, and a file goes
 * inside the destination if that is a directory. Returns 0 for what is not part of the source. */
static int place(const struct copy *copy, const char *name, bool is_dir, struct path *path,
                 struct error *err)
{
    struct path given;
    if (tar_read_name(name, &given, err) < 0)
        return -1;
    const char *rest = beneath(copy->source.text, &given);
    if (!rest)
        return 0;

    *path = copy->destination;
    const char *more = *rest ? rest + 1 : !is_dir && copy->into_directory ? path_name(&given) : "";
    if (*more && !path_append(path, more))
        return error_set(err, ERROR_INVALID, "the path for %s is too long", given.text + 1);
    return 1;
}

static int take_entry(struct archive *archive, struct archive_entry *entry, void *context,
                      struct error *err)
{
    struct copy *copy = context;
    struct path path, target;
    const char *link = archive_entry_hardlink(entry);
    bool is_dir = archive_entry_filetype(entry) == AE_IFDIR;
    int wanted = place(copy, archive_entry_pathname(entry), is_dir, &path, err);
    if (wanted <= 0)
        return wanted;
    if (link && place(copy, link, false, &target, err) <= 0)
        return error_set(err, ERROR_INVALID, "%s is a hard link to what is not copied", path.text);

    copy->count++;
    if (path_is_directory(&path)) /* it keeps its owner and its mode */
        return is_dir ? 0
                      : error_set(err, ERROR_EXISTS,
                                  "%s is a directory, so no file can be copied over it", path.text);
    archive_entry_set_uid(entry, copy->owner.uid);
    archive_entry_set_gid(entry, copy->owner.gid);
    if (copy->mode >= 0)
        archive_entry_set_perm(entry, (mode_t)copy->mode);
    return extract_entry(archive, entry, &path, link ? &target : NULL, &copy->owner, err);
}

int unpack_copy(struct job *job, struct error *err)
{
    if (frame_str(job->request, GUEST_TARGET))
        return unpack_restore(job, err);

    const char *owner = frame_str(job->request, GUEST_OWNER);
    const struct field given = frame_bytes(job->request, GUEST_PATH);
    struct copy copy = {
        .destination = job->path,
        .owner = job->account,
        .into_directory =
            path_is_directory(&job->path) || (given.len > 0 && given.value[given.len - 1] == '/'),
        .mode = frame_int(job->request, GUEST_MODE, -1),
    };
    if (tar_read_name(frame_str(job->request, GUEST_NAME), &copy.source, err) < 0 ||
        (owner && account_find_owner(owner, &copy.owner, err) < 0) ||
        tar_receive(job, take_entry, &copy, err) < 0)
        return -1;
    return copy.count > 0 ? 0 : error_set(err, ERROR_INVALID, "the source matches no file");
}
