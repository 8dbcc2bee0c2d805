/* The processes beneath a guest in plain mode, which has no cgroup to count them and perhaps no pid
 * namespace to end them. It is a subreaper, so none can leave the tree. */
#pragma once

#include <stdint.h>

/* Not counting those that have exited. */
int64_t descendants_count(void);

/* Kills and reaps them all. After a few seconds it gives up on any that it cannot end, such as one
 * that has become another user's, and returns -1. */
int descendants_end(void);
