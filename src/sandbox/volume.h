/* Volumes: files that outlive sandboxes, and can be mounted in several at once. */
#pragma once

#include "sandbox/operation.h"
#include "store/volumes.h"

int volume_create(int64_t tenant, const char *name, int64_t size_mb, struct volume *volume,
                  struct error *err);

/* Fails with ERROR_EXISTS while it is mounted in a sandbox, running or paused. */
int volume_delete(const struct volume *volume, struct error *err);

/* The gateway can own no file of a volume's, so a guest serves them, from a small sandbox that
 * lingers for a moment after its last use. */
struct volume_access {
    struct operation op; /* for the calls in files.h, with the volume as its root */
    struct keeper *keeper;
};

#define VOLUME_ACCESS ((struct volume_access){.op.guest = CHANNEL(-1)})

int volume_open(const struct volume *volume, struct wait wait, struct volume_access *access,
                struct error *err);
void volume_close(struct volume_access *access);

/* The rest is for this folder. */

int volume_delete_all(int64_t tenant, struct error *err);

/* Counts all that exist toward their tenants' caps, and adds their ids to an object as keys. */
int volumes_adopt(json_t *ids, struct error *err);
