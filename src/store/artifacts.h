/* The versions of the files that are kept for each tenant and key. Visitors must not use the store.
 */
#pragma once

#include "store/blobs.h"

struct artifact_row {
    int64_t version; /* rises with each that is added */
    int64_t tenant;
    const char *key;
    const char *path; /* which starts with '/' */
    int64_t mode; /* with the type. A link's contents are its target, and a directory has none */
    struct blob blob;
    int64_t created_ms;
    int64_t ended_ms; /* when it was replaced or deleted, or 0 */
};

/* Each condition holds for all if it is 0 or NULL. */
struct artifact_query {
    int64_t tenant;
    const char *key;
    const char *path;
    const char *under; /* a path, or the directory that it names */
    const char *digest;
    int64_t version;
    int64_t after;          /* a version */
    const char *after_path; /* in place of `path`: present versions, in the order of their paths */
    bool ended_too;
    bool directories_too;
    int64_t limit;
};

typedef int artifact_visitor(const struct artifact_row *row, void *context, struct error *err);

/* Oldest first. */
int store_each_artifact(const struct artifact_query *query, artifact_visitor *visit, void *context,
                        struct error *err);

struct artifact_key {
    const char *key;
    int64_t files; /* that are present, as are those whose bytes are counted */
    int64_t bytes;
    int64_t changed_ms;
};

/* Each key under which a tenant has a version, even one that has ended. The last changed is first.
 */
int store_each_artifact_key(int64_t tenant,
                            int (*visit)(const struct artifact_key *key, void *context,
                                         struct error *err),
                            void *context, struct error *err);

/* What a version adds to the quota beside its contents: about what it takes in the database. */
int64_t store_artifact_cost(const char *key, const char *path);

/* Runs `body` as one transaction, which is on disk at the end. The next two are for such a body. */
int store_durably(int (*body)(void *context, struct error *err), void *context, struct error *err);

/* Makes it the present version, unless that is just the same. A file also replaces all that was
 * beneath its path, so that the present versions always make a tree. If the quota has no room
 * for the version, it changes nothing and fails with ERROR_NO_SPACE. */
int store_put_artifact(const struct artifact_row *row, struct error *err);

/* Only if the present version has this digest, which for a directory is empty. */
int store_end_artifact(int64_t tenant, const char *key, const char *path, const char *digest,
                       struct error *err);

/* Ends the file at a path, or all beneath it. With `purge`, no version is kept, and their blobs
 * count as long unused. It is on disk at the end, and returns how many there were. */
int store_delete_artifacts(int64_t tenant, const char *key, const char *path, bool purge,
                           struct error *err);

/* Forgets versions that ended before this time. */
int store_prune_artifacts(int64_t ended_before_ms, struct error *err);
