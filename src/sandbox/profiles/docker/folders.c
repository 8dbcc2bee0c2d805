#include "sandbox/profiles/docker/folders.h"

#include <libgen.h>
#include <sys/stat.h>

#include "http/json.h"
#include "sandbox/mount.h"
#include "sandbox/profiles/docker/container.h"
#include "sandbox/profiles/docker/engine.h"
#include "sandbox/profiles/warden.h"
#include "wire/porch.h"

#define ANSWER_TIMEOUT_MS 30000

struct plan {
    struct lending *lending;
    struct frame_writer greeting;
    const char *data_root;
};

static const char *socket_path;
static bool is_rootless;

void docker_folders_prepare(const char *socket)
{
    socket_path = socket;
    is_rootless = geteuid() != 0;
}

void lending_free(struct lending *lending)
{
    json_decref(lending->mounts);
}

/* What is mounted beneath a folder was not judged, and would not be made read-only. */
json_t *docker_bind(json_t *source, json_t *target, bool read_only)
{
    return json_pack("{ss so so sb s{sb}}", "Type", "bind", "Source", source, "Target", target,
                     "ReadOnly", read_only, "BindOptions", "NonRecursive", true);
}

static struct porch_place identify(const struct frame *place)
{
    return (struct porch_place){frame_int(place, WARDEN_DEVICE, 0),
                                frame_int(place, WARDEN_INODE, 0)};
}

static bool is_place(const struct stat *status, struct porch_place place)
{
    return (int64_t)status->st_dev == place.device && (int64_t)status->st_ino == place.inode;
}

/* By identity and not by name, so that no link or bind mount disguises it. A path that cannot be
 * followed to its end is taken as it is written. */
static bool holds(struct porch_place folder, const char *path)
{
    char real[PATH_MAX];
    if (!realpath(path, real))
        text_format(real, sizeof real, "%s", path);
    for (char *at = real; strlen(at) > 1; at = dirname(at)) {
        struct stat status;
        if (stat(at, &status) == 0 && is_place(&status, folder))
            return true;
    }
    return false;
}

/* A warden without root sees the ids of its own user namespace, in which our user is 0. */
static bool find_owner(const char *path, const struct frame *folder, struct stat *status)
{
    *status = (struct stat){.st_uid = (uid_t)frame_int(folder, WARDEN_USER, 0),
                            .st_gid = (gid_t)frame_int(folder, WARDEN_GROUP, 0)};
    return !is_rootless || (stat(path, status) == 0 && is_place(status, identify(folder)));
}

/* Docker finds each mount's target afresh at every start, and follows links. A sandbox that could
 * rename a directory on the way to one could have the folder mounted over the guest, and be rid of
 * the guest's filters. It can rename neither the target itself nor what is in / or /home. */
static bool is_anchored(const char *path)
{
    const char *in_home = text_after(path, CONTAINER_HOME "/");
    const char *parent_end = strchr(path + 1, '/');
    return !parent_end || !strchr(in_home ? in_home : parent_end + 1, '/');
}

static const char *objection(const struct plan *plan, const struct mount *mount,
                             const struct frame *folder, uid_t owner)
{
    /* The warden has followed no link, so a plain path is the real one. */
    if (!text_is_plain_path(mount->folder))
        return "its path has \".\", \"..\" or a spare \"/\": give its real path";
    if (holds(identify(folder), socket_path))
        return "it holds Docker's socket, and whoever has that has root on the host";
    if (holds(identify(folder), plan->data_root) || text_is_within(mount->folder, plan->data_root))
        return "it is part of Docker's own data, or holds that";
    if (text_equal(mount->path, "/tmp"))
        return "a container has a /tmp of its own: choose another path";
    if (text_is_within(mount->path, CONTAINER_OWN))
        return "the guest lies in " CONTAINER_OWN ": choose another path";
    if (!is_anchored(mount->path))
        return "a container could redirect a path so deep: choose one like /a, /a/b "
               "or " CONTAINER_HOME "/a";
    if (mount->user == 0)
        return "the profile docker has no root to give it to, so \"asRoot\" cannot be true";
    if (!mount->read_only && plan->lending->writes_to_host && owner != plan->lending->uid)
        return "a container has one user, so its writable folders must have one owner";
    if (!mount->read_only && owner == 0)
        return "root owns it, so the container would run as the host's root: mount it read-only, "
               "or give it another owner";
    return NULL;
}

static int add_place(const struct plan *plan, const struct mount *mount, const struct frame *place,
                     struct error *err)
{
    const char *inner = frame_str(place, WARDEN_PATH);
    const struct porch_place identity = identify(place);
    auto_buf struct buf expected = BUF(2 * PATH_MAX);
    buf_add(&expected, &identity, sizeof identity);
    buf_printf(&expected, "%s%s", mount->path, inner);
    frame_put(plan->greeting, PORCH_PLACE, expected.data, expected.len);

    json_t *bind = docker_bind(json_sprintf("%s%s", mount->folder, inner),
                               json_sprintf("%s%s", mount->path, inner),
                               frame_int(place, WARDEN_READ_ONLY, true));
    return json_array_append_new(plan->lending->mounts, bind) < 0
               ? error_no_memory(err)
               : buf_check(&expected, "a mount's path", err);
}

static int add_folder(const struct plan *plan, const struct mount *mount, struct error *err)
{
    struct frame place;
    auto_channel struct channel call = CHANNEL(-1);
    struct frame_writer request = frame_begin(&call.out, WARDEN_DESCRIBE_FOLDER);
    frame_put_str(request, WARDEN_FOLDER, mount->folder);
    frame_put_int(request, WARDEN_READ_ONLY, mount->read_only);
    if (warden_call(&call, WARDEN_PLACE, &place, err) < 0)
        return -1;
    struct stat owner;
    const char *reason = find_owner(mount->folder, &place, &owner)
                             ? objection(plan, mount, &place, owner.st_uid)
                             : "the server's user cannot reach it";
    if (reason)
        return error_set(err, ERROR_INVALID, "the folder %s cannot be mounted: %s", mount->folder,
                         reason);

    /* The first that is writable decides, or else the first of all unless that is root's. */
    struct lending *lending = plan->lending;
    if (!lending->writes_to_host && owner.st_uid != 0 &&
        (!mount->read_only || json_array_size(lending->mounts) == 0)) {
        lending->uid = owner.st_uid;
        lending->gid = owner.st_gid;
        lending->writes_to_host = !mount->read_only;
    }
    while (place.type == WARDEN_PLACE)
        if (add_place(plan, mount, &place, err) < 0 ||
            channel_reply(&call, &place, WAIT_MS(ANSWER_TIMEOUT_MS), err) < 0)
            return -1;
    return 0;
}

int docker_folders_plan(const struct sandbox_spec *spec, struct frame_writer greeting,
                        struct lending *lending, struct error *err)
{
    *lending = (struct lending){.mounts = json_array(), .uid = spec->uid, .gid = spec->gid};
    if (!mounts_have_folder(spec->mounts))
        return 0;
    json_auto_t *daemon = engine_get(err, "/info");
    if (!daemon)
        return -1;

    const struct plan plan = {lending, greeting, member_text(daemon, "DockerRootDir")};
    struct mount mount;
    for (size_t i = 0; mounts_get(spec->mounts, i, &mount); i++)
        if (add_folder(&plan, &mount, err) < 0)
            return -1;
    return 0;
}
