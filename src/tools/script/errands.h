/* A script's calls, each made on a thread of its own. For this folder. Only the thread that runs
 * the script uses what is here. */
#pragma once

#include "base/buf.h"
#include "tools/script/script.h"

#include "base/ration.h"
#include <pthread.h>
#include <sys/queue.h>

struct errands {
    const struct script *script;
    TAILQ_HEAD(errand_queue, errand) waiting;
    struct errand_queue answered;
    int64_t total;
    int running;

    /* Errands write to the second when they have news, and are cancelled by its hanging up. */
    int sockets[2];
    pthread_mutex_t lock; /* over the news */
    struct errand_queue returned;
    json_t *told;
    struct share told_memory;
};

void errands_init(struct errands *errands, const struct script *script);

/* Cancels those that are running, and waits for them. */
void errands_end(struct errands *errands);

/* `call` is {path, args?}, and took `size` bytes to hold. */
int errands_add(struct errands *errands, int64_t id, json_t *call, size_t size, struct error *err);

/* Takes the news, and starts what there is now room for. Returns whether any has returned. */
bool errands_advance(struct errands *errands);

static inline bool errands_are_out(const struct errands *errands)
{
    return errands->running > 0 || !TAILQ_EMPTY(&errands->waiting);
}

/* Appends the message that answers one, if any is ready. */
bool errands_take_answer(struct errands *errands, struct buf *out);
