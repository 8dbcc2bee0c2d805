#include "warden/sandbox.h"

#include <signal.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/file.h"
#include "base/log.h"
#include "warden/cgroup_roots.h"
#include "warden/disk.h"
#include "warden/freezer.h"
#include "warden/init.h"
#include "warden/loan.h"
#include "warden/network.h"
#include "warden/pool.h"
#include "warden/range.h"
#include "warden/setup.h"
#include "warden/stage.h"

#define START_TIMEOUT_MS 60000
#define EXIT_TIMEOUT_MS 60000
#define SOCKET_PATH(id) SHORT_PATH(WARDEN_SOCKETS "/%s.sock", id)

static int read_limits(const struct frame *request, struct limits *limits, struct error *err)
{
    const struct {
        int tag;
        int64_t *value;
    } fields[] = {
        {WARDEN_CPUS, &limits->cpus},
        {WARDEN_MEMORY_MB, &limits->memory_mb},
        {WARDEN_PROCESSES, &limits->processes},
        {WARDEN_DISK_MB, &limits->disk_mb},
    };
    for (size_t i = 0; i < COUNT(fields); i++) {
        *fields[i].value = frame_int(request, fields[i].tag, 0);
        if (*fields[i].value < 1 || *fields[i].value > INT32_MAX)
            return error_set(err, ERROR_INTERNAL,
                             "the warden was sent a limit that is out of range");
    }
    return 0;
}

/* The socket lies on the host, where no path in the sandbox leads. Its directory admits the gateway
 * alone. */
int sandbox_listen(const char *id, struct error *err)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    text_format(address.sun_path, sizeof address.sun_path, "%s", SOCKET_PATH(id));
    auto_fd int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof address) < 0 ||
        listen(listener, SOMAXCONN) < 0)
        return error_system(err, "making the guest's socket");
    return fd_take(&listener);
}

static int make_user_namespace(const struct warden *warden, const struct record *record,
                               const struct init_plan *plan, struct error *err)
{
    const struct id_map range = {0, plan->first_id, RANGE_SIZE};
    if (!warden->is_rootless)
        return range_map(plan->first_id, range, range, err);
    int64_t cap = cgroups_exist(&warden->cgroups) ? 0 : plan->limits.processes + GUEST_PROCESSES;
    return rootless_map(record->first_id, plan->stand_in, cap, err);
}

/* Makes the disk, while the first process is busy with its namespaces, and hands it over. If that
 * fails it has given up already, and its reply says why. */
static int supply_init(const struct warden *warden, const struct record *record,
                       const struct stack *stack, const struct init_plan *plan, int init,
                       struct error *err)
{
    auto_fd int user_namespace = make_user_namespace(warden, record, plan, err);
    int mapping = warden->is_rootless ? -1 : user_namespace; /* of the ids on disk */
    if (user_namespace < 0 ||
        (plan->has_disk ? disk_reuse(warden, stack->disk, plan->limits.disk_mb, err)
                        : disk_create(warden, stack->disk, err)) < 0)
        return -1;
    auto_fd int root =
        disk_mount(warden, stack, plan->limits.disk_mb, plan->first_id, mapping, err);
    if (root < 0 ||
        (plan->stand_in.user && loan_begin(stack, root, &plan->shares, plan->stand_in, err) < 0))
        return -1;
    (void)io_send_fd(init, user_namespace, 0);
    (void)io_send_fd(init, root, 0);

    for (size_t i = 0; i < plan->shares.count; i++) {
        auto_fd int mount =
            share_open(warden, &plan->shares.items[i], plan->first_id, mapping, err);
        if (mount < 0)
            return -1;
        (void)io_send_fd(init, mount, 0);
    }
    return 0;
}

static int await_guest(struct channel *init, struct error *err)
{
    struct frame ready;
    if (channel_reply(init, &ready, WAIT_MS(START_TIMEOUT_MS), err) == 0)
        return 0;
    if (err->kind == ERROR_CLOSED)
        return error_set(err, ERROR_INTERNAL, "the sandbox's first process died as it started");
    return -1;
}

/* `capture` is NULL for a sandbox that is to have no network. That is set up while the first
 * process is busy becoming the guest. */
static int build(const struct warden *warden, struct record *record, const struct stack *stack,
                 struct init_plan *plan, struct capture *capture, struct error *err)
{
    record->cgroups = warden->cgroups;
    record->disk_mb = plan->limits.disk_mb;
    stage_note_volumes(record, &plan->shares);
    if (range_claim(warden, record, err) < 0)
        return -1;
    plan->first_id = warden->is_rootless ? ROOTLESS_FIRST_ID : record->first_id;
    if (cgroup_create(warden, record->id, &plan->limits, plan->first_id, &plan->cgroups, err) < 0 ||
        (plan->listener = sandbox_listen(record->id, err)) < 0)
        return -1;

    /* A stand-in owns the guest's program, and no seal would stop it from changing the mode. */
    plan->program =
        plan->stand_in.user ? setup_seal_guest(warden->guest_program, err) : warden->guest_program;
    if (plan->program < 0)
        return -1;

    int networked[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, networked) < 0)
        return error_system(err, "making a socket pair");
    plan->networked = networked[1];
    auto_channel struct channel init = CHANNEL(-1);
    pid_t pid = init_start(warden, plan, &init.fd, err);
    fd_close(&plan->networked);
    if (pid < 0 || record_save_guest(warden, record, pid, err) < 0 ||
        supply_init(warden, record, stack, plan, init.fd, err) < 0)
        return -1;

    /* If the first process has failed, its own reason is the one to give. */
    struct error failure = {ERROR_INTERNAL, "the sandbox has no network namespace"};
    auto_fd int network = capture ? io_receive_fd(networked[0]) : -1;
    bool connected = !capture || (network >= 0 && network_start(network, capture, &failure) == 0);
    if (cgroup_limit_cpu(&warden->cgroups, record->id, plan->limits.cpus, err) < 0 ||
        await_guest(&init, err) < 0)
        return -1;
    *err = failure;
    return connected ? 0 : -1;
}

/* Killing pid 1 kills the whole namespace. `gateway`, if given, is told as soon as that is sure. */
static int kill_guest(const struct record *record, struct channel *gateway, struct error *err)
{
    auto_fd int guest = record_open_guest(record, err);
    if (guest < 0 && err->kind != ERROR_NOT_FOUND)
        return -1;
    if (guest >= 0 && pidfd_send_signal(guest, SIGKILL, NULL, 0) < 0 && errno != ESRCH)
        return error_system(err, "killing the guest");
    if (guest >= 0 && freezer_is_frozen(record) &&
        freezer_thaw(record, err) < 0) /* or on v1 it would not die */
        return -1;

    if (gateway) {
        frame_begin(&gateway->out, WARDEN_KILLED);
        (void)channel_try_flush(gateway, err);
    }
    return guest < 0 ? 0 : io_wait(guest, POLLIN, WAIT_MS(EXIT_TIMEOUT_MS), err);
}

/* Undoes all but the disk and the record. Each step may have been done before, or never been
 * needed. */
static int halt(const struct warden *warden, const struct record *record, struct channel *gateway,
                struct error *err)
{
    if (kill_guest(record, gateway, err) < 0)
        return -1;
    if (record->current) {
        if (cgroup_remove(&record->cgroups, record->id, err) < 0)
            return -1;
        range_release(warden, record);
    }

    /* An earlier server may have been started in other cgroups than this one. */
    struct cgroup_roots former = record->cgroups;
    for (size_t i = 0; i < CONTROLLER_COUNT; i++)
        if (text_equal(former.paths[i], warden->cgroups.paths[i]))
            former.paths[i][0] = '\0';
    cgroup_roots_tidy(&former);

    if (warden->is_rootless && record->fd >= 0)
        loan_end(record->id);
    unlink(SOCKET_PATH(record->id));
    return 0;
}

/* The record goes last, so that whatever fails is found again by the next sweep. */
static int demolish(const struct warden *warden, const char *id, bool keep_disk,
                    struct channel *gateway, struct error *err)
{
    /* A stopped sandbox and a snapshot have no record. */
    auto_record struct record record;
    if ((record_open(warden, id, 0, &record, err) < 0 && err->kind != ERROR_NOT_FOUND) ||
        halt(warden, &record, gateway, err) < 0)
        return -1;
    if (!keep_disk && (stage_await_hold(&record, err) < 0 || disk_remove(warden, id, err) < 0))
        return -1;
    return record_delete(&record, err);
}

static void describe(const struct record *record, bool running, struct channel *gateway)
{
    struct frame_writer frame = frame_begin(&gateway->out, WARDEN_SANDBOX);
    frame_put_str(frame, WARDEN_ID, record->id);
    frame_put_int(frame, WARDEN_HAS_DISK,
                  access(SHORT_PATH("disks/%s/upper", record->id), F_OK) == 0);
    frame_put_int(frame, WARDEN_THIS_BOOT, record->current);
    if (running) {
        frame_put_int(frame, WARDEN_PID, record->pid);
        frame_put_int(frame, WARDEN_FROZEN, freezer_is_frozen(record));
    }
}

/* After a failure, the gateway asks for it to be stopped or removed. */
int sandbox_start(const struct warden *warden, const struct frame *request, struct channel *gateway,
                  struct error *err)
{
    struct init_plan plan = {.has_disk = frame_int(request, WARDEN_HAS_DISK, false)};
    const char *id = request_name(request, WARDEN_ID, err);
    const struct stack stack = {request_name(request, WARDEN_LAYER, err),
                                frame_str(request, WARDEN_IMAGE), id};
    if (!id || !stack.layer || (stack.image && !request_name(request, WARDEN_IMAGE, err)) ||
        read_limits(request, &plan.limits, err) < 0 ||
        shares_read(request, &plan.shares, err) < 0 ||
        (warden->is_rootless && loan_plan(&plan.shares, &plan.stand_in, err) < 0))
        return -1;

    /* A disk must never be mounted twice. One that exists takes no more room, and its owner may be
     * coming to free some. */
    if (plan.has_disk
            ? demolish(warden, id, true, NULL, err) < 0
            : !frame_int(request, WARDEN_TRANSIENT, false) && pool_check_room(warden, err) < 0)
        return -1;

    struct capture capture;
    bool networked = warden->has_network && frame_int(request, WARDEN_NETWORK, false);
    auto_record struct record record;
    if (record_open(warden, id, O_CREAT | O_EXCL, &record, err) < 0 ||
        build(warden, &record, &stack, &plan, networked ? &capture : NULL, err) < 0 ||
        (networked && capture_send(&capture, gateway->fd, err) < 0))
        return -1;
    frame_put_int(frame_begin(&gateway->out, WARDEN_SANDBOX), WARDEN_PID, record.pid);
    return 0;
}

int sandbox_check_room(const struct warden *warden, const struct frame *request,
                       struct channel *gateway, struct error *err)
{
    return pool_check_room(warden, err);
}

int sandbox_stop(const struct warden *warden, const struct frame *request, struct channel *gateway,
                 struct error *err)
{
    const char *id = request_name(request, WARDEN_ID, err);
    return !id || demolish(warden, id, true, NULL, err) < 0 ? -1 : pool_sync(err);
}

int sandbox_remove(const struct warden *warden, const struct frame *request,
                   struct channel *gateway, struct error *err)
{
    const char *id = request_name(request, WARDEN_ID, err);
    if (!id)
        return -1;
    if (demolish(warden, id, false, gateway, err) < 0) {
        log_warning("removing sandbox %s: %s", id, err->message); /* the gateway has not waited */
        return -1;
    }
    pool_reclaim(warden);
    return 0;
}

static int list_one(const struct warden *warden, const char *id, struct channel *gateway,
                    struct error *err)
{
    auto_record struct record record;
    auto_fd int guest =
        record_open(warden, id, 0, &record, err) < 0 ? -1 : record_open_guest(&record, err);
    if (guest < 0 && err->kind != ERROR_NOT_FOUND)
        return -1;

    /* A server lists as it starts, and the pool may have grown since this was set. */
    if (guest >= 0 && disk_set_limit(warden, id, record.disk_mb, err) < 0)
        log_warning("sandbox %s: %s", id, err->message);
    describe(&record, guest >= 0, gateway);
    return 0;
}

int sandbox_list(const struct warden *warden, const struct frame *request, struct channel *gateway,
                 struct error *err)
{
    auto_dir DIR *records = opendir("records"), *disks = opendir("disks");
    if (!records || !disks)
        return error_system(err, "listing sandboxes");

    for (const char *id; (id = file_next_name(records));)
        if (warden_name_valid(id) && list_one(warden, id, gateway, err) < 0)
            return -1;
    for (const char *id; (id = file_next_name(disks));)
        if (warden_name_valid(id) && faccessat(dirfd(records), id, F_OK, 0) < 0)
            describe(&(struct record){.id = id}, false, gateway);
    return 0;
}
