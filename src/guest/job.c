#include "guest/job.h"

#include <sys/prctl.h>

#include "guest/command.h"
#include "guest/workload.h"

static int run(job_handler *handle, struct job *job, struct error *err)
{
    prctl(PR_SET_NAME, "hutch-files");
    commands_shed_memory();
    if (account_find(frame_str(job->request, GUEST_USER), &job->account, err) < 0 ||
        path_resolve(&job->account, frame_str(job->request, GUEST_PATH), &job->path, err) < 0)
        return -1;
    return handle(job, err);
}

int job_start(job_handler *handle, const struct frame *request, struct channel *gateway, int link,
              struct error *err)
{
    const int keep[] = {gateway->fd, link};
    pid_t pid = workload_fork(keep, COUNT(keep), err);
    if (pid < 0)
        return -1;
    if (pid == 0) {
        struct job job = {.gateway = gateway, .request = request, .link = link};
        channel_finish(gateway, run(handle, &job, err) < 0 ? err : NULL, WAIT_FOREVER);
        _exit(0);
    }
    channel_close(gateway);
    return 0;
}

int job_send_some(struct job *job, struct error *err)
{
    return job->gateway->out.len < FRAME_CHUNK / 2 ? 0
                                                   : channel_flush(job->gateway, WAIT_FOREVER, err);
}
