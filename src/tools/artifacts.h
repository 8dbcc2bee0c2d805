/* Artifacts as their users see them: by path, by content identifier and through signed links. */
#pragma once

#include "store/artifacts.h"

#include <jansson.h>
#include <limits.h>

struct cid {
    char text[64];
};

/* Version 1, of raw bytes, by SHA-256. */
struct cid cid_of(const struct blob *blob);

/* A version, which owns its path. */
struct artifact {
    struct artifact_row row;
    char path[PATH_MAX];
    bool has_twin; /* what was asked for is at another path too */
};

/* Puts any of a path's spellings into the stored one: /workspace/data/output/a,
 * /workspace/output/a, /output/a and output/a are all /output/a. The root is the empty string. */
int artifact_read_path(const char *given, char out[PATH_MAX], struct error *err);

/* Fails if no sandbox could hold a file at this stored path, which is not the root. */
int artifact_check_length(const char *stored, struct error *err);

bool artifacts_exist(int64_t tenant, const char *key);

/* Whether this stored path is the root, or has anything beneath it. */
bool artifact_is_directory(int64_t tenant, const char *key, const char *stored);

/* The present version at a path or, given a cid, the latest with those contents, even if it has
 * ended. Either may be NULL. */
int artifact_find(int64_t tenant, const char *key, const char *path, const char *cid,
                  struct artifact *found, struct error *err);

/* Stores one without putting it in a sandbox. */
int artifact_put(int64_t tenant, const char *key, const char *path, const struct blob *blob,
                 struct artifact *made, struct error *err);

/* With `purge`, its earlier versions go too, and its contents at once. */
int artifact_delete(int64_t tenant, const char *key, const char *path, bool purge,
                    struct error *err);

json_t *artifact_describe(const struct artifact_row *row);

#define LINK_LIFETIME_S 10800
#define LINK_LIFETIME_MAX_S (7 * 24 * 3600)

/* The same, with links to its contents. */
json_t *artifact_describe_with_links(const struct artifact_row *row, int64_t lifetime_s);

/* From the parts of a link, each of which may be NULL. */
int artifact_follow_link(const char *version, const char *expires, const char *signature,
                         struct artifact *found, struct error *err);
