/* Folders of the host's, which the operator lends to a sandbox. The gateway only names them:
 * whether one may be lent is decided here. */
#pragma once

#include <sys/stat.h>

#include "warden/warden.h"

/* Reads mounts.roots from a WARDEN_SETUP request. */
int folder_prepare(struct warden *warden, const struct frame *request, struct error *err);

/* Opens one if it may be lent. A refusal is ERROR_INVALID. */
int folder_open(const struct warden *warden, const char *path, bool read_only, struct stat *status,
                struct error *err);

/* Returns a detached mount, in which the folder's owner and group appear as these ids of the
 * host's. A refusal is ERROR_INVALID. */
int folder_mount(const struct warden *warden, const char *path, bool read_only, uid_t user,
                 gid_t group, struct error *err);

/* Once a writable one is attached: makes read-only the parts of its repository that git on the host
 * would run. */
int folder_guard_git(int folder, struct error *err);

/* For a profile that has something else do the mounting: judges a folder by the same rules, and
 * lists it and those parts of its repository. */
request_handler folder_describe;
