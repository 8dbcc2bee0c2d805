#include "warden/assist.h"

#include <fcntl.h>
#include <signal.h>

#include "warden/disk.h"
#include "warden/pool.h"
#include "warden/rootless.h"
#include "warden/setup.h"
#include "warden/stage.h"

#define COMMAND_TIMEOUT_MS 30000

static int hand_over(const char *path, struct error *err)
{
    auto_fd int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 || io_send_fd(WARDEN_CONTROL_FD, fd, 0) < 0
               ? error_system(err, "handing over %s", path)
               : 0;
}

int assist_prepare(struct warden *warden, const struct frame *request, struct error *err)
{
    /* To die in the middle of a copy would leave a sandbox frozen. We leave when the command does.
     */
    static const int ignored[] = {SIGHUP, SIGINT, SIGTERM};
    for (size_t i = 0; i < COUNT(ignored); i++)
        signal(ignored[i], SIG_IGN);

    warden->reserve_mb = frame_int(request, WARDEN_RESERVE_MB, 0);
    if (setup_identify(warden, err) < 0 ||
        (warden->is_rootless &&
         (rootless_visit(warden, err) < 0 || hand_over("/proc/self/ns/user", err) < 0)))
        return -1;
    return setup_take_powers(err);
}

static int open_disks(struct warden *warden, const struct frame *request, struct channel *command,
                      struct error *err)
{
    warden->driver = (enum storage_driver)frame_int(request, WARDEN_DRIVER, STORAGE_AUTO);
    if (setup_make_directories(warden, err) < 0)
        return -1;
    if (pool_open(warden, frame_int(request, WARDEN_POOL_MB, 0), err) < 0)
        return error_wrap(err, "preparing the storage pool");
    stage_sweep(warden);
    frame_put_int(frame_begin(&command->out, WARDEN_READY), WARDEN_POOL_MB, warden->pool_mb);
    return hand_over("disks", err);
}

static int dispatch(struct warden *warden, struct channel *command, struct error *err)
{
    struct frame request;
    if (channel_receive(command, &request, WAIT_MS(COMMAND_TIMEOUT_MS), err) < 0)
        return -1;
    if (request.type == WARDEN_OPEN_DISKS)
        return open_disks(warden, &request, command, err);
    if (request.type != WARDEN_STAGE && request.type != WARDEN_MAKE_DISK)
        return error_set(err, ERROR_INTERNAL, "this warden takes no request of type %d",
                         request.type);
    const char *id = request_name(&request, WARDEN_ID, err);
    if (!id)
        return -1;
    return request.type == WARDEN_STAGE ? stage_disk(warden, id, err)
                                        : disk_create(warden, id, err);
}

void assist_serve(struct warden *warden)
{
    for (int connection; (connection = io_receive_fd(WARDEN_CONTROL_FD)) >= 0;) {
        struct error err;
        auto_channel struct channel command = CHANNEL(connection);
        int result = dispatch(warden, &command, &err);
        channel_finish(&command, result < 0 ? &err : NULL, WAIT_MS(COMMAND_TIMEOUT_MS));
    }
    stage_sweep(warden);
}
