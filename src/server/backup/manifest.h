/* The first entry of a backup, which says whether it can be restored here and how much room that
 * takes. */
#pragma once

#include "server/backup/envelope.h"

struct backup_manifest {
    bool is_rootless;
    int64_t data_mb;
    int64_t disks_mb;
    int64_t layers_mb;
};

int backup_manifest_write(struct envelope *envelope, const struct backup_manifest *manifest,
                          struct error *err);

/* Refuses a backup that this release, on this kind of machine, cannot restore. */
int backup_manifest_read(struct envelope *envelope, struct backup_manifest *manifest,
                         struct error *err);
