/* A thread with one job, which can be told to give up even while it reads or writes. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "base/error.h"

struct worker {
    int (*work)(struct worker *worker, struct error *err);
    void *context;
    int stop; /* readable once it is to give up */
    int done; /* readable once it has finished */
    bool running;
    pthread_t thread;
    int result;
    struct error failure;
};

#define WORKER(function, data) ((struct worker){function, data, .stop = -1, .done = -1})
#define auto_worker AUTO(worker_stop)

int worker_start(struct worker *worker, struct error *err);

/* Waits for it to finish, and returns what its work did. */
int worker_join(struct worker *worker, struct error *err);

/* Has it give up, if it is running, and waits for that. */
void worker_stop(struct worker *worker);

/* For the work itself: read() and a whole write(), which fail with ECANCELED on worker_stop. They
 * wait even on a descriptor that another process has made non-blocking. */
ssize_t worker_read(const struct worker *worker, int fd, void *bytes, size_t size);
int worker_write(const struct worker *worker, int fd, const void *bytes, size_t len);
