/* A request about files. Each runs in a child of its own, as root and under the workload's limits,
 * so it may block, and is no way round those limits. */
#pragma once

#include "guest/path.h"
#include "wire/channel.h"
#include "wire/guest.h"

struct job {
    struct channel *gateway;
    const struct frame *request; /* until the next frame is received */
    struct account account;      /* whose home paths start from, and who owns what is made */
    struct path path;
    int link;        /* to pid 1, for a job that outlives its first connection; else -1 */
    int descriptors; /* /proc/self/fd, for a job that has been given a root; else -1 */
};

typedef int job_handler(struct job *job, struct error *err);

/* Hands the connection to a child, which runs the handler and ends the answer. */
int job_start(job_handler *handle, const struct frame *request, struct channel *gateway, int link,
              struct error *err);

/* Sends the frames written so far, once they are worth a system call. */
int job_send_some(struct job *job, struct error *err);
