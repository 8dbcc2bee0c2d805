#include "guest/job.h"

#include <sys/prctl.h>

#include "guest/command.h"
#include "guest/workload.h"
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>

static bool regain_powers(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    if (syscall(SYS_capget, &header, sets) < 0)
        return false;
    sets[0].effective = sets[0].permitted;
    return syscall(SYS_capset, &header, sets) == 0;
}

/* It keeps root's powers. A folder of the host's lets only its owner's id make files. */
static int act_for_account(const struct job *job, struct error *err)
{
    if (account_is_fixed())
        return 0;

    /* In plain mode it may lack CAP_SETPCAP, and so must lose them and take them back. */
    bool kept = prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) == 0;
    if (!kept && !workload_is_plain())
        return error_system(err, "acting for the user");
    setfsgid(job->account.gid);
    setfsuid(job->account.uid);
    prctl(PR_SET_DUMPABLE, 0);
    return kept || regain_powers() ? 0 : error_system(err, "acting for the user");
}

static int enter_root(struct job *job, struct error *err)
{
    const char *root = frame_str(job->request, GUEST_ROOT);
    if (root && ((job->descriptors = open("/proc/self/fd", O_PATH)) < 0 || chroot(root) < 0 ||
                 chdir("/") < 0))
        return error_system(err, "entering %s", root);
    return 0;
}

static int run(job_handler *handle, struct job *job, struct error *err)
{
    prctl(PR_SET_NAME, "hutch-files");
    commands_shed_memory();
    if (account_find(frame_str(job->request, GUEST_USER), &job->account, err) < 0 ||
        path_resolve(&job->account, frame_str(job->request, GUEST_PATH), &job->path, err) < 0 ||
        enter_root(job, err) < 0 || act_for_account(job, err) < 0)
        return -1;
    return handle(job, err);
}

int job_start(job_handler *handle, const struct frame *request, struct channel *gateway, int link,
              struct error *err)
{
    const int keep[] = {gateway->fd, link};
    pid_t pid = workload_fork(WORKLOAD_JOB, keep, COUNT(keep), err);
    if (pid < 0)
        return -1;
    if (pid == 0) {
        struct job job = {.gateway = gateway, .request = request, .link = link, .descriptors = -1};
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
