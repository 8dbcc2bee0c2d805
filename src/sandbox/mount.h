/* The volumes and the folders of the host's that are mounted in a sandbox. A spec holds them as an
 * array of JSON objects, which is a stored format. */
#pragma once

#include "sandbox/sandbox.h"

#include <jansson.h>

#define MOUNTS_MAX 16
#define MOUNT_USUAL_PATH "/work" /* for a folder */

struct mount {
    const char *path;   /* in the sandbox */
    const char *volume; /* its id; or NULL for a folder */
    const char *volume_name;
    int64_t volume_mb;
    const char *folder;
    bool read_only;
    int64_t user; /* in the sandbox, whom the folder's owner appears as */
    int64_t group;
};

/* Fails if its path is not a plain one, or is inside another's or around it. */
int mounts_add(json_t *mounts, const struct mount *mount, struct error *err);

/* A folder, written as DIR[:PATH][:ro]. */
int mounts_add_written(json_t *mounts, const char *text, struct error *err);

/* Adds these to the mounts of a spec that has had its template applied. They appear as its user's,
 * and the first becomes its working directory, which points into `folders`. */
int mounts_lend(struct sandbox_spec *spec, const json_t *folders, struct error *err);

/* For a sandbox with no file system of its own: gives each folder the path that it has on the host.
 * Fails if one was wanted anywhere but there or at the usual path, or read-only. */
int mounts_leave_in_place(json_t *mounts, struct error *err);

/* Returns false after the last. It points into `mounts`, which may be NULL. */
bool mounts_get(const json_t *mounts, size_t index, struct mount *mount);

bool mounts_have_folder(const json_t *mounts);
