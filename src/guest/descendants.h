/* The processes beneath a guest in plain mode, which has no cgroup to count them and perhaps no pid
 * namespace to end them. It is a subreaper, so none can leave the tree. */
#pragma once

#include <stdint.h>

#include "base/buf.h"

/* Appends a pid_t for each. Neither of these counts those that have exited. */
void descendants_list(pid_t ancestor, struct buf *pids);
int64_t descendants_count(void);

/* Kills and reaps them all. After a few seconds it gives up on any that it cannot end, such as one
 * that has become another user's, and returns -1. */
int descendants_end(void);
