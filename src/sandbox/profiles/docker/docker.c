#include "sandbox/profiles/docker/docker.h"

#include <grp.h>

#include "base/file.h"
#include "base/log.h"
#include "http/json.h"
#include "sandbox/journal.h"
#include "sandbox/profiles/docker/container.h"
#include "sandbox/profiles/docker/daemon.h"
#include "sandbox/profiles/docker/engine.h"
#include "sandbox/profiles/docker/furnish.h"
#include "sandbox/profiles/docker/home.h"
#include "sandbox/profiles/docker/images.h"
#include "sandbox/profiles/docker/usage.h"
#include "wire/porch.h"

#define ANSWER_TIMEOUT_MS 30000

static struct profile docker;
static const struct docker_settings *settings;
static int guest_program = -1;

static const char *runtime(void)
{
    return daemon_runtime(settings);
}

static int probe(struct error *err)
{
    json_auto_t *info = daemon_examine(settings, err);
    return info ? 0 : -1;
}

static int apply_template(const char *name, struct sandbox_spec *spec, struct error *err)
{
    return profile_check_works(&docker, err) < 0 ? -1
                                                 : docker_images_apply(settings, name, spec, err);
}

/* Sends the greeting that has been written to `guest`. `capture` may be NULL. */
static int run(const char *id, struct channel *guest, struct capture *capture, struct error *err)
{
    struct frame done;
    if (engine_call("POST", NULL, err, "/containers/%s/start", docker_name(id).text) < 0 ||
        docker_porch_enter(id, guest, err) < 0 ||
        (capture && capture_receive(capture, guest->fd, WAIT_MS(ANSWER_TIMEOUT_MS), err) < 0))
        return -1;
    return channel_reply(guest, &done, WAIT_MS(ANSWER_TIMEOUT_MS), err);
}

static int capture_traffic(const char *id, bool steer, struct capture *capture, struct error *err)
{
    char captor[SANDBOX_ID_SIZE + sizeof CAPTURE_SUFFIX];
    text_format(captor, sizeof captor, "%s" CAPTURE_SUFFIX, id);
    auto_channel struct channel guest = CHANNEL(-1);
    frame_put_int(frame_begin(&guest.out, PORCH_CAPTURE), PORCH_STEER, steer);
    bool failed = container_remove(captor, err) < 0 || docker_porch_make(captor, err) < 0 ||
                  container_create_captor(id, captor, err) < 0 ||
                  run(captor, &guest, capture, err) < 0;

    struct error swept_later;
    if (failed) /* otherwise it exits, and Docker removes it */
        (void)container_remove(captor, &swept_later);
    docker_porch_forget(captor);
    return failed ? error_wrap(err, "connecting the container's network") : 0;
}

static int recapture(const char *id, struct capture *capture, struct error *err)
{
    return capture_traffic(id, false, capture, err);
}

static int stop(const char *id, struct error *err)
{
    if (engine_call("POST", NULL, err, "/containers/%s/stop?t=0", docker_name(id).text) < 0)
        return -1;
    docker_porch_forget(id);
    return 0; /* unmounting its overlay has synced it */
}

/* A stop that failed while the daemon was away may have left it running. */
static int make_ready(const struct sandbox_info *info, bool has_disk, const struct lending *lending,
                      struct error *err)
{
    if ((has_disk && stop(info->id, err) < 0) || docker_porch_make(info->id, err) < 0)
        return -1;
    if (has_disk)
        return container_check_runtime(info->id, runtime(), err) < 0
                   ? -1
                   : container_check_lending(info->id, lending, err);
    return container_create(info, lending, runtime(), err) < 0 ? -1
                                                               : docker_furnish(info, lending, err);
}

/* The guest says nothing on a connection that asks nothing, so one shows when it has gone. That
 * needs no sight of the daemon's processes, and holds for any runtime. */
static int start(const struct sandbox_info *info, bool has_disk, struct capture *capture,
                 struct error *err)
{
    AUTO(lending_free) struct lending lending = {0};
    auto_channel struct channel guest = CHANNEL(-1);
    if (docker_folders_plan(&info->spec, frame_begin(&guest.out, PORCH_SERVE), &lending, err) ==
            0 &&
        make_ready(info, has_disk, &lending, err) == 0 && run(info->id, &guest, NULL, err) == 0 &&
        (!docker.has_network || capture_traffic(info->id, true, capture, err) == 0))
        return docker_porch_connect(info->id, err);

    if (err->kind != ERROR_INVALID && err->kind != ERROR_UNAVAILABLE)
        err->kind = ERROR_INTERNAL; /* what Docker misses is nothing that a client named */
    return -1;
}

/* Docker refuses to do either twice. */
static int set_frozen(const char *id, bool frozen, struct error *err)
{
    const struct container_name name = docker_name(id);
    if (engine_call("POST", NULL, err, "/containers/%s/%s", name.text,
                    frozen ? "pause" : "unpause") == 0)
        return 0;
    struct error unknown;
    json_auto_t *container = engine_get(&unknown, "/containers/%s/json", name.text);
    const char *status = member_text(json_object_get(container, "State"), "Status");
    return text_equal(status, frozen ? "paused" : "running") ? 0 : -1;
}

static int freeze(const char *id, struct error *err)
{
    return set_frozen(id, true, err) < 0 ? -1 : docker_sync(err);
}

static int thaw(const char *id, struct error *err)
{
    return set_frozen(id, false, err);
}

static void warn_of_old_runtime(const char *id)
{
    struct error err;
    auto_sandbox struct sandbox *box = sandbox_find_unchecked(id, &err);
    if (box && container_check_runtime(id, runtime(), &err) < 0 && err.kind == ERROR_INVALID)
        journal_warn(box, "was adopted, but %s", err.message);
}

static int visit_container(const char *id, const json_t *container, survey_visitor *visit,
                           const void *context, struct error *err)
{
    int exit_fd = docker_porch_connect(id, err);
    if (exit_fd < 0 && err->kind != ERROR_CLOSED) /* to take it for dead would be to remove it */
        return -1;
    if (exit_fd >= 0)
        warn_of_old_runtime(id);
    const struct trace trace = {
        .id = id,
        .exit_fd = exit_fd,
        .frozen = text_equal(member_text(container, "State"), "paused"),
        .has_disk = true,
        .this_boot = docker_porch_is_recent(id),
    };
    return visit(&trace, context, err);
}

static int survey(survey_visitor *visit, const void *context, struct error *err)
{
    const char *id;
    json_t *container;
    json_auto_t *containers = container_list(err);
    json_object_foreach (containers, id, container)
        if ((strstr(id, CAPTURE_SUFFIX) ? container_remove(id, err)
                                        : visit_container(id, container, visit, context, err)) < 0)
            return -1;
    return containers ? 0 : -1;
}

static struct profile docker = {
    .name = "docker",
    .label = "Docker container",
    .features = FEATURE_PAUSE | FEATURE_STOP | FEATURE_POLICY | FEATURE_LIMITS | FEATURE_METRICS,
    .probe = probe,
    .apply_template = apply_template,
    .start = start,
    .recapture = recapture,
    .connect = docker_porch_connect,
    .freeze = freeze,
    .stop = stop,
    .thaw = thaw,
    .remove = container_remove,
    .measure = docker_measure,
    .survey = survey,
};

int docker_check_settings(const struct docker_settings *given, struct error *err)
{
    if (!given->socket[0])
        return given->images || given->runtime[0] || given->group[0] || given->pull ||
                       given->allow_unpinned
                   ? error_set(err, ERROR_INVALID, "docker has settings, but no docker.socket")
                   : 0;
    if (given->socket[0] != '/')
        return error_set(err, ERROR_INVALID,
                         "docker.socket must be the absolute path of the daemon's socket");
    if (given->group[0] && !getgrnam(given->group))
        return error_set(err, ERROR_INVALID, "docker.group is %s, and there is no such group",
                         given->group);
    return docker_images_check(given, err);
}

/* Any other may have a kernel of its own, as gVisor and Kata do. That has no network namespace to
 * capture, and gives a folder other numbers, by which the guest could not know it. */
static bool shares_our_kernel(void)
{
    return text_equal(runtime(), "runc") || text_equal(runtime(), "crun");
}

int docker_prepare(const struct docker_settings *given, bool network, struct error *err)
{
    static char description[200];
    char path[PATH_MAX];
    settings = given;
    if (!settings->socket[0])
        return 0;
    engine_use(settings->socket);
    docker_folders_prepare(settings->socket);
    docker.has_network = network && shares_our_kernel();
    docker.features |=
        (shares_our_kernel() ? FEATURE_FOLDERS : 0) | (docker.has_network ? FEATURE_SECRETS : 0);
    text_format(description, sizeof description, "A container on this host, run by %s.%s",
                runtime(), docker.has_network ? "" : " It has no network.");
    docker.description = description;
    if (!shares_our_kernel())
        log_warning("docker.runtime is %s, so its sandboxes have no network and no folders",
                    runtime());

    if (file_beside_program("hutch-guest", path, err) < 0)
        return -1;
    guest_program = open(path, O_RDONLY | O_CLOEXEC);
    return guest_program < 0 ? error_system(err, "opening %s", path) : 0;
}

size_t docker_groups(gid_t groups[1])
{
    return settings->socket[0] ? daemon_groups(settings, groups) : 0;
}

int docker_start(struct error *err)
{
    auto_fd int program = fd_take(&guest_program);
    if (program < 0)
        return 0;
    if (docker_home_prepare(program, err) < 0 || docker_watch_disks(err) < 0)
        return error_wrap(err, "preparing the profile docker");
    profile_add(&docker);
    return 0;
}
