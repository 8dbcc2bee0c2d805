#include "api/e2b/mounts.h"

#include "sandbox/mount.h"
#include "sandbox/profile.h"
#include "store/volumes.h"

static int read_volume(const struct request *req, json_t *given, json_t *mounts, struct error *err)
{
    struct volume volume;
    const char *name = NULL, *path = NULL;
    if (member_check_known(given, (const char *[]){"name", "path", NULL}, err) < 0 ||
        member_str(given, "name", &name, err) < 0 || member_str(given, "path", &path, err) < 0)
        return -1;
    if (!name || !path)
        return error_set(err, ERROR_INVALID, "each must have a \"name\" and a \"path\"");
    if (store_find_volume(req->tenant, NULL, name, &volume, err) < 0)
        return -1;
    return mounts_add(mounts, &(struct mount){path, volume.id, name, .volume_mb = volume.size_mb},
                      err);
}

static int read_folder(const struct sandbox_spec *spec, json_t *given, struct error *err)
{
    static const char *const known[] = {"source", "path", "readOnly", "asRoot", NULL};
    struct mount mount = {.path = MOUNT_USUAL_PATH};
    bool as_root = false;
    if (member_check_known(given, known, err) < 0 ||
        member_str(given, "source", &mount.folder, err) < 0 ||
        member_str(given, "path", &mount.path, err) < 0 ||
        member_bool(given, "readOnly", &mount.read_only, err) < 0 ||
        member_bool(given, "asRoot", &as_root, err) < 0)
        return -1;
    if (!mount.folder || mount.folder[0] != '/' || strlen(mount.folder) >= PATH_MAX)
        return error_set(
            err, ERROR_INVALID,
            "each must have a \"source\", the absolute path of a folder on the server");
    mount.user = as_root ? 0 : spec->uid;
    mount.group = as_root ? 0 : spec->gid;
    return mounts_add(spec->mounts, &mount, err);
}

int mounts_read(const struct request *req, struct sandbox_spec *spec, struct error *err)
{
    json_t *folders = NULL, *volumes = NULL, *given;
    if (member_array(req->body, "hostMounts", &folders, err) < 0 ||
        member_array(req->body, "volumeMounts", &volumes, err) < 0)
        return -1;
    if (json_array_size(folders) > 0 && request_check_may_mount(req, err) < 0)
        return -1;

    size_t i;
    json_array_foreach (folders, i, given)
        if (read_folder(spec, given, err) < 0)
            return error_wrap(err, "in \"hostMounts\"");
    json_array_foreach (volumes, i, given)
        if (read_volume(req, given, spec->mounts, err) < 0)
            return error_wrap(err, "in \"volumeMounts\"");

    struct mount first;
    if (profile_lacks_isolation(spec->profile) && mounts_leave_in_place(spec->mounts, err) < 0)
        return -1;
    if (mounts_get(spec->mounts, 0, &first) && first.folder)
        spec->workdir = first.path;
    return 0;
}

json_t *mounts_describe(const json_t *mounts)
{
    json_t *volumes = json_array(), *folders = mounts_have_folder(mounts) ? json_array() : NULL;
    struct mount mount;
    for (size_t i = 0; mounts_get(mounts, i, &mount); i++) {
        if (mount.volume)
            json_array_append_new(
                volumes, json_pack("{ss ss}", "name", mount.volume_name, "path", mount.path));
        else
            json_array_append_new(folders, json_pack("{ss ss sb}", "source", mount.folder, "path",
                                                     mount.path, "readOnly", mount.read_only));
    }
    return json_pack("{so so*}", "volumeMounts", volumes, "hostMounts", folders);
}
