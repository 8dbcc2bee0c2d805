/* Paths that a client names. Links in them are followed, since the process is inside the sandbox
 * anyway, but never those in /proc that lead to its own descriptors. */
#pragma once

#include "base/file.h"
#include "guest/account.h"

struct path {
    char text[PATH_MAX]; /* absolute, without ".", ".." or a repeated '/' */
};

/* "~", "~/x", a relative path and NULL all start from the account's home. */
int path_resolve(const struct account *account, const char *given, struct path *path,
                 struct error *err);

/* From now on, a relative path and NULL start from the present directory instead. */
int path_start_here(struct error *err);

/* Appends a name. The path is unchanged if there is no room. */
bool path_append(struct path *path, const char *name);

/* The last component, which for "/" is ".". */
const char *path_name(const struct path *path);

/* Whether it is in /dev, /proc or /sys. */
bool path_is_kernels(const struct path *path);

/* Fails with errno. */
int path_open(int dir, const char *path, int flags);

bool path_is_directory(const struct path *path);

/* Opens a directory, with the errors that a client expects if it is missing or is not one. */
int path_open_directory(const struct path *path, struct error *err);

/* Opens the directory that holds `path`. Given an owner, first makes what is missing of it. */
int path_open_parent(const struct path *path, const struct account *owner, struct error *err);

int path_make_directory(int dir, const char *name, const struct account *owner);
