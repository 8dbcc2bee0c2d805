/* Threads that nobody waits for. */
#pragma once

#include "base/error.h"

/* It has a small stack, so `run` keeps anything large elsewhere. */
int thread_start(void *(*run)(void *), void *argument, struct error *err);
