/* Snapshots: a sandbox's files, limits and variables, kept to start others from.
 *
 * A reference to one is its id or its name, either of which may have a tag after a ':'. */
#pragma once

#include "sandbox/sandbox.h"
#include "store/snapshots.h"

#define SNAPSHOT_NAME_SIZE 160
#define DEFAULT_TAG "default"

struct snapshot {
    char id[SANDBOX_ID_SIZE];
    char name[SNAPSHOT_NAME_SIZE]; /* with its tag; or empty */
    struct sandbox_spec spec;      /* of the sandbox that it was taken of */
    json_t *settings;              /* these two own what `spec` points to */
    json_t *secrets;
};

#define auto_snapshot AUTO(snapshot_free)
void snapshot_free(struct snapshot *snapshot);

/* `name` may be NULL, and an earlier snapshot of that name is deleted. It is on disk when this
 * returns. Here and below, `snapshot` starts zeroed. */
int snapshot_take(struct sandbox *box, const char *name, struct snapshot *snapshot,
                  struct error *err);

int snapshot_find(int64_t tenant, const char *reference, struct snapshot *snapshot,
                  struct error *err);

/* Sandboxes that were made from it are not harmed. */
int snapshot_delete(const struct snapshot *snapshot, struct error *err);

/* The rest is for this folder. */
int snapshot_delete_all(int64_t tenant, struct error *err);

/* Counts all that exist toward their tenants' caps, and adds their ids to an object as keys. */
int snapshots_adopt(json_t *ids, struct error *err);
