/* Something scarce that threads share out among owners, with a cap on each owner and one on all. */
#pragma once

#include <pthread.h>
#include <stdint.h>
#include <sys/queue.h>

#include "base/error.h"

struct ration {
    int64_t for_all;
    int64_t for_one;
    const char *none_left;  /* the sentence for ERROR_UNAVAILABLE */
    const char *none_yours; /* and for ERROR_LIMIT */

    /* Zero at first. */
    pthread_mutex_t lock;
    int64_t total;
    LIST_HEAD(, holding) holdings;
};

/* A part of what one owner holds. It starts with no amount. */
struct share {
    struct ration *ration;
    int64_t owner;
    int64_t amount;
};

#define auto_share AUTO(share_return)

/* Shrinking cannot fail. */
int share_resize(struct share *share, int64_t amount, struct error *err);

/* Ignores the caps, for what is in use already. */
void share_impose(struct share *share, int64_t amount);

void share_return(struct share *share);
