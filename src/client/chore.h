/* A thread with one job, which can be told to give up even while it reads or writes. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

#include "base/error.h"

struct chore {
    int (*work)(struct chore *chore, struct error *err);
    void *context;
    int stop; /* readable once it is to give up */
    int done; /* readable once it has finished */
    bool running;
    pthread_t thread;
    int result;
    struct error failure;
};

#define CHORE(function, data) ((struct chore){function, data, .stop = -1, .done = -1})
#define auto_chore AUTO(chore_stop)

int chore_start(struct chore *chore, struct error *err);

/* Waits for it to finish, and returns what its work did. */
int chore_join(struct chore *chore, struct error *err);

/* Has it give up, if it is running, and waits for that. */
void chore_stop(struct chore *chore);

/* For the work itself: read() and a whole write(), which fail with ECANCELED on chore_stop. They
 * wait even on a descriptor that another process has made non-blocking. */
ssize_t chore_read(const struct chore *chore, int fd, void *bytes, size_t size);
int chore_write(const struct chore *chore, int fd, const void *bytes, size_t len);
