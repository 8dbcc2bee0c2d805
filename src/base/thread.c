#include "base/thread.h"

#include <pthread.h>

#define STACK_SIZE (512 * KIB)

int thread_start(void *(*run)(void *), void *argument, struct error *err)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    int failure = pthread_create(&thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
    return failure ? error_set(err, ERROR_UNAVAILABLE, "no more threads can be started") : 0;
}
