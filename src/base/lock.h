/* Holding a mutex for the rest of a scope. */
#pragma once

#include <pthread.h>

#include "base/util.h"

DEFINE_RELEASE(lock_release, pthread_mutex_t *, pthread_mutex_unlock)

static inline pthread_mutex_t *lock_acquire(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

#define HOLD(mutex)                                                                                \
    AUTO(lock_release) __attribute__((unused)) pthread_mutex_t *held = lock_acquire(mutex)
