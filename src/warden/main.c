/* hutch-warden: the only part of hutch that keeps root. The loop here reads nothing but
 * descriptors. Each request gets a worker process, so a slow one holds up no other. */
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>

#include "base/log.h"
#include "warden/assist.h"
#include "warden/bootstrap.h"
#include "warden/certificate.h"
#include "warden/cgroup_roots.h"
#include "warden/examine.h"
#include "warden/folder.h"
#include "warden/local.h"
#include "warden/network.h"
#include "warden/pause.h"
#include "warden/sandbox.h"
#include "warden/setup.h"
#include "warden/share.h"
#include "warden/skills.h"
#include "warden/usage.h"
#include "warden/weakness.h"

#define GATEWAY_TIMEOUT_MS 30000
#define LAST_WORK_MS 2000

static const struct {
    int type;
    request_handler *handle;
} requests[] = {
    {WARDEN_START, sandbox_start},
    {WARDEN_CHECK_ROOM, sandbox_check_room},
    {WARDEN_RECAPTURE, network_reopen},
    {WARDEN_MAKE_VOLUME, share_make_volume},
    {WARDEN_FREEZE, pause_freeze},
    {WARDEN_THAW, pause_thaw},
    {WARDEN_STOP, sandbox_stop},
    {WARDEN_COPY, pause_and_copy},
    {WARDEN_REMOVE, sandbox_remove},
    {WARDEN_LIST, sandbox_list},
    {WARDEN_MEASURE, usage_measure},
    {WARDEN_MEASURE_POOL, usage_measure_pool},
    {WARDEN_SKILLS, skills_protect},
    {WARDEN_LOCAL, local_handle},
    {WARDEN_DESCRIBE_FOLDER, folder_describe},
    {WARDEN_FIND_LAYER, bootstrap_find},
    {WARDEN_BOOTSTRAP, bootstrap_make},
    {WARDEN_READ_CERTIFICATE, certificate_read},
};

static int dispatch(const struct warden *warden, struct channel *gateway, struct error *err)
{
    struct frame request;
    if (channel_receive(gateway, &request, WAIT_MS(GATEWAY_TIMEOUT_MS), err) < 0)
        return -1;
    for (size_t i = 0; i < COUNT(requests); i++)
        if (requests[i].type == request.type)
            return requests[i].handle(warden, &request, gateway, err);
    return error_set(err, ERROR_INTERNAL, "the warden takes no request of type %d", request.type);
}

static _Noreturn void work(const struct warden *warden, pid_t parent, int connection)
{
    /* What a killed worker leaves half done, the next server sweeps. The worker keeps the state
     * directory's lock, so that server cannot begin any sooner. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
        _exit(1);
    signal(SIGCHLD, SIG_DFL);
    close(WARDEN_CONTROL_FD);

    struct error err;
    struct channel gateway = CHANNEL(connection);
    int result = dispatch(warden, &gateway, &err);
    channel_finish(&gateway, result < 0 ? &err : NULL, WAIT_MS(GATEWAY_TIMEOUT_MS));
    _exit(0);
}

static void serve(const struct warden *warden)
{
    /* Guests become our children when their worker exits, and ignoring SIGCHLD reaps them. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    signal(SIGCHLD, SIG_IGN);

    /* Each worker holds this pipe open, so its end shows that the last has finished. */
    int workers[2];
    if (pipe2(workers, O_CLOEXEC) < 0)
        return;

    pid_t self = getpid();
    for (;;) {
        auto_fd int connection = io_receive_fd(WARDEN_CONTROL_FD);
        if (connection < 0 && errno != EBADMSG && errno != EMFILE)
            break;
        if (connection >= 0 && fork() == 0)
            work(warden, self, connection);
    }

    struct error too_slow;
    close(workers[1]);
    (void)io_wait(workers[0], POLLIN, WAIT_MS(LAST_WORK_MS), &too_slow);
}

static int begin(struct warden *warden, const struct frame *request, struct channel *gateway,
                 struct error *err)
{
    if (request->type == WARDEN_EXAMINE)
        return examine(warden, request, gateway, err);
    if (request->type == WARDEN_ASSIST)
        return assist_prepare(warden, request, err);
    return local_prepare(request, err) < 0 ? -1 : setup(warden, request, err);
}

/* Returns the type of the first request, which says what this warden is for. */
static int answer_setup(struct warden *warden)
{
    struct error err;
    struct frame request;
    auto_channel struct channel gateway = CHANNEL(io_receive_fd(WARDEN_CONTROL_FD));
    if (gateway.fd < 0) {
        log_error("hutch-warden is started by `hutch serve`, not by hand");
        return -1;
    }

    int result = channel_receive(&gateway, &request, WAIT_MS(GATEWAY_TIMEOUT_MS), &err);
    if (result == 0)
        result = begin(warden, &request, &gateway, &err);
    if (result == 0) {
        struct frame_writer ready = frame_begin(&gateway.out, WARDEN_READY);
        frame_put_int(ready, WARDEN_DRIVER, warden->driver);
        frame_put_int(ready, WARDEN_NETWORK, warden->has_network);
        frame_put_int(ready, WARDEN_HAS_CGROUPS, cgroups_exist(&warden->cgroups));
        frame_put_int(ready, WARDEN_LIMITS_CPU, warden->cgroups.limits_cpu);
        weaknesses_put(warden, ready);
    }
    channel_finish(&gateway, result < 0 ? &err : NULL, WAIT_MS(GATEWAY_TIMEOUT_MS));
    return result == 0 ? request.type : -1;
}

int main(void)
{
    static struct warden warden;
    int result = answer_setup(&warden);
    if (result == WARDEN_SETUP)
        serve(&warden);
    else if (result == WARDEN_ASSIST)
        assist_serve(&warden);
    cgroup_roots_tidy(&warden.cgroups);
    return result < 0;
}
