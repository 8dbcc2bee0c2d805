/* The guest's one wait. In each round every part says what it is waiting for, and afterwards asks
 * what happened. A descriptor may be reported ready when it is not, so none may block. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>

/* Does nothing for -1. A hang-up counts whatever the events are. */
void poller_want(int fd, short events);

/* Ends the wait by this time on the steady clock. */
void poller_wake_at(int64_t deadline);

void poller_wait(void);

/* The events that the last wait found on `fd`. */
short poller_found(int fd);
