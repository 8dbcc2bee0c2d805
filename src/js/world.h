/* All that a script can learn of the world without a tool: the time, and chance. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

void world_prepare(void);

/* For each worker, since a fork would otherwise repeat its parent's numbers. */
void world_renew(void);

/* From 0 to just under 1. */
double world_random(void);

/* Makes both repeatable: the clock starts at `now_ms` and gains a millisecond each time that it is
 * read. A mirrored world draws 1 - x wherever the other draws x. */
void world_stage(int64_t now_ms, uint64_t seed, bool mirrored);
