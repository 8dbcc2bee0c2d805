#include "sandbox/mount.h"

#include "base/text.h"

#define PATH_BYTES_MAX 1024

/* Takes away a final '/'. */
static int check_path(const json_t *mounts, char *path, struct error *err)
{
    static const char *const kernels[] = {"/dev", "/proc", "/sys"};
    size_t len = strlen(path);
    if (len > 0 && path[len - 1] == '/')
        path[--len] = '\0';
    if (path[0] != '/' || strstr(path, "//") || strstr(path, "..") || strstr(path, "/./") ||
        path[len - 1] == '/' || text_equal(strrchr(path, '/'), "/."))
        return error_set(err, ERROR_INVALID,
                         "a mount's path must be absolute and plain, as /data is, and not /");
    for (size_t i = 0; i < COUNT(kernels); i++)
        if (text_is_within(path, kernels[i]))
            return error_set(err, ERROR_INVALID, "nothing can be mounted in %s", kernels[i]);

    struct mount other;
    for (size_t i = 0; mounts_get(mounts, i, &other); i++)
        if (text_is_within(path, other.path) || text_is_within(other.path, path))
            return error_set(
                err, ERROR_INVALID,
                "the mounts at %s and %s overlap: give one another path, as in --mount DIR:/PATH",
                other.path, path);
    return 0;
}

int mounts_add(json_t *mounts, const struct mount *mount, struct error *err)
{
    char path[PATH_BYTES_MAX];
    if (json_array_size(mounts) == MOUNTS_MAX)
        return error_set(err, ERROR_INVALID, "a sandbox can have %d mounts", MOUNTS_MAX);
    if (!text_format(path, sizeof path, "%s", mount->path))
        return error_set(err, ERROR_INVALID, "a mount's path is too long");
    if (check_path(mounts, path, err) < 0)
        return -1;

    json_t *entry =
        mount->volume
            ? json_pack("{ss ss ss sI}", "path", path, "volume", mount->volume, "volume_name",
                        mount->volume_name, "volume_mb", mount->volume_mb)
            : json_pack("{ss ss sb sI sI}", "path", path, "folder", mount->folder, "read_only",
                        mount->read_only, "user", mount->user, "group", mount->group);
    return json_array_append_new(mounts, entry) < 0 ? error_no_memory(err) : 0;
}

int mounts_add_written(json_t *mounts, const char *text, struct error *err)
{
    auto_free char *folder = strdup(text);
    if (!folder)
        return error_no_memory(err);
    char *colon = strrchr(folder, ':');
    struct mount mount = {
        .path = MOUNT_USUAL_PATH, .folder = folder, .read_only = colon && text_equal(colon, ":ro")};
    if (mount.read_only || (colon && text_equal(colon, ":rw")))
        *colon = '\0';
    if ((colon = strrchr(folder, ':')) && colon[1] == '/') {
        *colon = '\0';
        mount.path = colon + 1;
    }
    return mounts_add(mounts, &mount, err);
}

int mounts_lend(struct sandbox_spec *spec, const json_t *folders, struct error *err)
{
    struct mount folder;
    for (size_t i = 0; mounts_get(folders, i, &folder); i++) {
        folder.user = spec->uid;
        folder.group = spec->gid;
        if (i == 0)
            spec->workdir = folder.path;
        if (mounts_add(spec->mounts, &folder, err) < 0)
            return -1;
    }
    return 0;
}

int mounts_leave_in_place(json_t *mounts, struct error *err)
{
    struct mount mount;
    for (size_t i = 0; mounts_get(mounts, i, &mount); i++) {
        if (!mount.folder)
            continue;
        size_t len = strlen(mount.folder);
        json_auto_t *place =
            json_stringn(mount.folder, len - (len > 1 && mount.folder[len - 1] == '/'));
        const char *path = json_string_value(place);
        if (!path || !text_is_plain_path(path))
            return error_set(err, ERROR_INVALID, "give the real path of the folder %.300s",
                             mount.folder);
        if (mount.read_only)
            return error_set(err, ERROR_INVALID,
                             "with no isolation, a folder cannot be made read-only: leave out :ro "
                             "or \"readOnly\"");
        if (!text_equal(mount.path, MOUNT_USUAL_PATH) && !text_equal(mount.path, path))
            return error_set(
                err, ERROR_INVALID,
                "with no isolation, a folder stays where it is: leave out the path %.300s",
                mount.path);
        if (json_object_set(json_array_get(mounts, i), "path", place) < 0)
            return error_no_memory(err);
    }
    return 0;
}

bool mounts_get(const json_t *mounts, size_t index, struct mount *mount)
{
    const json_t *entry = json_array_get(mounts, index);
    *mount = (struct mount){
        .path = json_string_value(json_object_get(entry, "path")),
        .volume = json_string_value(json_object_get(entry, "volume")),
        .volume_name = json_string_value(json_object_get(entry, "volume_name")),
        .volume_mb = json_integer_value(json_object_get(entry, "volume_mb")),
        .folder = json_string_value(json_object_get(entry, "folder")),
        .read_only = json_is_true(json_object_get(entry, "read_only")),
        .user = json_integer_value(json_object_get(entry, "user")),
        .group = json_integer_value(json_object_get(entry, "group")),
    };
    return mount->path != NULL;
}

bool mounts_have_folder(const json_t *mounts)
{
    struct mount mount;
    for (size_t i = 0; mounts_get(mounts, i, &mount); i++)
        if (mount.folder)
            return true;
    return false;
}
