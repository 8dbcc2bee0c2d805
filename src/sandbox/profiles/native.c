#include "sandbox/profiles/native.h"

#include <sys/pidfd.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "base/log.h"
#include "base/meter.h"
#include "sandbox/mount.h"
#include "sandbox/profiles/socket.h"

#define LIST_TIMEOUT_MS 120000

static int sockets = -1;

static struct frame_writer begin_about(struct channel *call, enum warden_frame type, const char *id)
{
    struct frame_writer request = frame_begin(&call->out, type);
    frame_put_str(request, WARDEN_ID, id);
    return request;
}

int native_open_guest(const struct frame *sandbox)
{
    pid_t pid = (pid_t)frame_int(sandbox, WARDEN_PID, 0);
    errno = ESRCH;
    return pid > 0 ? pidfd_open(pid, 0) : -1;
}

static int ask(enum warden_frame type, const char *id, int expected, struct error *err)
{
    struct frame answer;
    auto_channel struct channel call = CHANNEL(-1);
    begin_about(&call, type, id);
    return warden_call(&call, expected, &answer, err);
}

static int freeze(const char *id, struct error *err)
{
    return ask(WARDEN_FREEZE, id, FRAME_DONE, err);
}

static int thaw(const char *id, struct error *err)
{
    return ask(WARDEN_THAW, id, FRAME_DONE, err);
}

static int stop(const char *id, struct error *err)
{
    return ask(WARDEN_STOP, id, FRAME_DONE, err);
}

static int remove_sandbox(const char *id, struct error *err)
{
    return ask(WARDEN_REMOVE, id, WARDEN_KILLED, err);
}

static int copy(const char *source, const char *target, bool durably, struct error *err)
{
    struct frame done;
    auto_channel struct channel call = CHANNEL(-1);
    struct frame_writer request = begin_about(&call, WARDEN_COPY, source);
    frame_put_str(request, WARDEN_TARGET, target);
    frame_put_int(request, WARDEN_DURABLY, durably);
    return warden_call(&call, FRAME_DONE, &done, err);
}

static int make_volume(const char *id, struct error *err)
{
    return ask(WARDEN_MAKE_VOLUME, id, FRAME_DONE, err);
}

static int protect_skills(const char *id, bool read_only, struct error *err)
{
    struct frame done;
    auto_channel struct channel call = CHANNEL(-1);
    frame_put_int(begin_about(&call, WARDEN_SKILLS, id), WARDEN_READ_ONLY, read_only);
    return warden_call(&call, FRAME_DONE, &done, err);
}

static int recapture(const char *id, struct capture *capture, struct error *err)
{
    struct frame done;
    auto_channel struct channel call = CHANNEL(-1);
    begin_about(&call, WARDEN_RECAPTURE, id);
    return warden_call_for_capture(&call, FRAME_DONE, &done, capture, err);
}

static void put_mount(struct frame_writer request, const struct mount *mount)
{
    auto_buf struct buf bytes = BUF(FRAME_MAX);
    struct frame_writer inner = frame_begin(&bytes, WARDEN_START);
    frame_put_str(inner, WARDEN_PATH, mount->path);
    frame_put_str(inner, WARDEN_ID, mount->volume);
    frame_put_int(inner, WARDEN_DISK_MB, mount->volume_mb);
    frame_put_str(inner, WARDEN_FOLDER, mount->folder);
    frame_put_int(inner, WARDEN_READ_ONLY, mount->read_only);
    frame_put_int(inner, WARDEN_USER, mount->user);
    frame_put_int(inner, WARDEN_GROUP, mount->group);
    frame_put(request, WARDEN_MOUNT, bytes.data, bytes.len);
    request.out->failed |= bytes.failed;
}

static int start(const struct sandbox_info *info, bool has_disk, struct capture *capture,
                 struct error *err)
{
    auto_channel struct channel call = CHANNEL(-1);
    struct frame_writer request = begin_about(&call, WARDEN_START, info->id);
    frame_put_str(request, WARDEN_LAYER, info->spec.layer);
    frame_put_int(request, WARDEN_HAS_DISK, has_disk);
    frame_put_int(request, WARDEN_CPUS, info->spec.limits.cpus);
    frame_put_int(request, WARDEN_MEMORY_MB, info->spec.limits.memory_mb);
    frame_put_int(request, WARDEN_PROCESSES, info->spec.limits.processes);
    frame_put_int(request, WARDEN_DISK_MB, info->spec.limits.disk_mb);
    frame_put_str(request, WARDEN_IMAGE, info->spec.image);
    frame_put_int(request, WARDEN_NETWORK, info->spec.role != ROLE_VOLUME);
    frame_put_int(request, WARDEN_TRANSIENT, info->spec.role == ROLE_VOLUME);
    struct mount mount;
    for (size_t i = 0; mounts_get(info->spec.mounts, i, &mount); i++)
        put_mount(request, &mount);

    struct frame sandbox;
    if (warden_call_for_capture(&call, WARDEN_SANDBOX, &sandbox, capture, err) < 0)
        return -1;
    int exit_fd = native_open_guest(&sandbox);
    return exit_fd < 0 ? error_system(err, "watching the new sandbox") : exit_fd;
}

static int check_room(struct error *err)
{
    return ask(WARDEN_CHECK_ROOM, NULL, FRAME_DONE, err);
}

static int64_t pool_room(void)
{
    struct frame usage;
    auto_channel struct channel call = CHANNEL(-1);
    frame_begin(&call.out, WARDEN_MEASURE_POOL);
    return warden_call(&call, WARDEN_USAGE, &usage, &(struct error){0}) < 0
               ? -1
               : frame_int(&usage, WARDEN_DISK_BYTES, -1);
}

static int64_t host_room(void)
{
    struct statvfs status;
    return fstatvfs(sockets, &status) < 0 ? -1 : (int64_t)(status.f_bavail * status.f_frsize);
}

METER(pool, "hutch_storage_free_bytes", "Room for sandboxes' disks.", .read = pool_room);
METER(host, "hutch_state_free_bytes", "Room in the state directory.", .read = host_room);

int native_connect(const char *id, struct error *err)
{
    char path[PATH_MAX];
    text_format(path, sizeof path, "%s.sock", file_fd_path(sockets, id).text);
    return guest_socket_connect(path, err);
}

int native_list(struct channel *call, survey_visitor *visit, const void *context, struct error *err)
{
    if (warden_send(call, err) < 0)
        return -1;

    for (struct frame sandbox; channel_reply(call, &sandbox, WAIT_MS(LIST_TIMEOUT_MS), err) == 0;) {
        if (sandbox.type == FRAME_DONE)
            return 0;
        int exit_fd = native_open_guest(&sandbox);
        if (exit_fd < 0 && errno == EMFILE)
            return error_set(
                err, ERROR_UNAVAILABLE,
                "too many are running for this limit on open files: raise it to eight for each");
        if (exit_fd < 0 && errno != ESRCH) /* to take it for dead would be to delete its disk */
            return error_system(err, "watching a sandbox");
        const struct trace trace = {
            .id = frame_str(&sandbox, WARDEN_ID),
            .exit_fd = exit_fd,
            .frozen = frame_int(&sandbox, WARDEN_FROZEN, false),
            .has_disk = frame_int(&sandbox, WARDEN_HAS_DISK, true),
            .this_boot = frame_int(&sandbox, WARDEN_THIS_BOOT, false),
        };
        if (visit(&trace, context, err) < 0)
            break;
    }
    return -1;
}

static int survey(survey_visitor *visit, const void *context, struct error *err)
{
    auto_channel struct channel call = CHANNEL(-1);
    frame_begin(&call.out, WARDEN_LIST);
    return native_list(&call, visit, context, err);
}

static int measure(const char *id, struct usage *usage, struct error *err)
{
    struct frame answer;
    auto_channel struct channel call = CHANNEL(-1);
    begin_about(&call, WARDEN_MEASURE, id);
    if (warden_call(&call, WARDEN_USAGE, &answer, err) < 0)
        return -1;

    /* The kernel counts shared memory as cache, though it cannot be dropped as that can. */
    int64_t cache =
        frame_int(&answer, WARDEN_CACHE_BYTES, 0) - frame_int(&answer, WARDEN_SHARED_BYTES, 0);
    *usage = (struct usage){
        .cpu_us = frame_int(&answer, WARDEN_CPU_US, 0),
        .memory_bytes = MAX(0, frame_int(&answer, WARDEN_MEMORY_BYTES, 0) - cache) +
                        frame_int(&answer, WARDEN_GUEST_BYTES, 0),
        .cache_bytes = MAX(0, cache),
        .disk_bytes = frame_int(&answer, WARDEN_DISK_BYTES, 0),
        .guest_ran_out_of_memory = frame_int(&answer, WARDEN_GUEST_OOM_KILLS, 0) > 0,
        .lacks_cgroup = !frame_int(&answer, WARDEN_HAS_CGROUPS, true),
    };
    return 0;
}

static struct profile native = {
    .name = "native",
    .label = "Linux sandbox",
    .description = "Namespaces, cgroups and seccomp on this host.",
    .features = EVERY_FEATURE,
    .start = start,
    .check_room = check_room,
    .recapture = recapture,
    .make_volume = make_volume,
    .connect = native_connect,
    .freeze = freeze,
    .stop = stop,
    .thaw = thaw,
    .copy = copy,
    .protect_skills = protect_skills,
    .remove = remove_sandbox,
    .measure = measure,
    .survey = survey,
};

static void own_up(const struct warden_means *means)
{
    native.label = "Linux sandbox, rootless";
    if (!means->has_cgroups)
        native.description = "Namespaces and seccomp on this host.";
    if (!means->limits_cpu)
        native.features &= ~(unsigned)FEATURE_LIMITS;
    native.memory_needs_watching = !means->has_cgroups;
    native.weaknesses = means->weaknesses;

    log_warning("running without root, which is weaker (`hutch doctor` has remedies):");
    for (size_t i = 0; i < json_array_size(means->weaknesses); i++)
        log_warning("  %s", json_string_value(json_array_get(means->weaknesses, i)));
}

int native_prepare(const struct warden_settings *settings, struct error *err)
{
    struct warden_means granted;
    if (warden_launch(settings, &granted, err) < 0)
        return -1;
    sockets = file_open_beneath(settings->state_dir, WARDEN_SOCKETS, O_PATH | O_DIRECTORY, 0);
    if (sockets < 0)
        return error_system(err, "opening " WARDEN_SOCKETS);

    native.has_network = granted.network;
    native.disk_needs_watching = granted.driver == STORAGE_DIRECTORY;
    if (granted.weaknesses)
        own_up(&granted);
    else if (native.disk_needs_watching)
        log_warning("sandboxes' disks are plain directories: one can go over its limit for a "
                    "moment, and is then ended");
    profile_add(&native);
    return 0;
}

bool native_has_layer(const char *layer)
{
    struct error missing;
    struct frame done;
    auto_channel struct channel call = CHANNEL(-1);
    frame_put_str(frame_begin(&call.out, WARDEN_FIND_LAYER), WARDEN_LAYER, layer);
    return warden_call(&call, FRAME_DONE, &done, &missing) == 0;
}

int native_make_layer(const char *layer, void (*show)(struct span output, void *context),
                      void *context, struct error *err)
{
    auto_channel struct channel call = CHANNEL(-1);
    frame_put_str(frame_begin(&call.out, WARDEN_BOOTSTRAP), WARDEN_LAYER, layer);
    if (warden_send(&call, err) < 0)
        return -1;

    for (struct frame frame; channel_reply(&call, &frame, WAIT_FOREVER, err) == 0;) {
        if (frame.type == FRAME_DONE)
            return 0;
        struct field output = frame_bytes(&frame, FIELD_BYTES);
        show((struct span){output.value, output.len}, context);
    }
    return -1;
}
