/* What containers use, and keeping them to their limits on disk. */
#pragma once

#include "sandbox/profile.h"

int docker_measure(const char *id, struct usage *usage, struct error *err);

/* Starts ending those that go over. Docker can enforce that limit only on XFS. */
int docker_watch_disks(struct error *err);

/* Puts all containers' files on disk. */
int docker_sync(struct error *err);
