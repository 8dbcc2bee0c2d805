/* The disks that many sandboxes use at once: images and volumes. For this folder.
 *
 * A new sandbox checks that their rows exist once it is in the registry, and such a row is deleted
 * only while the registry has no user of it. One lock covers both, so neither misses the other. */
#pragma once

#include "sandbox/sandbox.h"

int shared_check(const struct sandbox_spec *spec, struct error *err);

/* Fails with ERROR_EXISTS, naming the sandbox, if one uses it. Else returns what `delete_row` does,
 * and if that is 1 removes the disk. */
int shared_retire(const char *id, int (*delete_row)(const char *id, struct error *err),
                  struct error *err);

/* For a disk that has no row. */
void shared_remove_disk(const char *id);

/* A spec by which admission can count one. */
#define SHARED_SPEC(owner, size_mb)                                                                \
    (&(struct sandbox_spec){.tenant = (owner), .limits.disk_mb = (size_mb)})
