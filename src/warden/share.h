/* What a sandbox shares with others: volumes, and folders of the host's. */
#pragma once

#include "warden/warden.h"

/* Its strings point into the request. */
struct shared {
    const char *path; /* in the sandbox, without the first '/' */
    const char *volume;
    int64_t volume_mb;
    const char *folder;
    bool read_only;
    uid_t user; /* in the sandbox, whom the folder's owner appears as */
    gid_t group;
};

struct shares {
    struct shared items[WARDEN_MOUNTS_MAX];
    size_t count;
    bool has_volume;
    bool writes_to_host;
};

int shares_read(const struct frame *request, struct shares *shares, struct error *err);

/* In the worker. Returns a detached mount. */
int share_open(const struct warden *warden, const struct shared *shared, uid_t first_id,
               int user_namespace, struct error *err);

/* In the first process, once `root` is attached. Makes the directory to mount on, if need be. */
int share_attach(const struct shared *shared, int mount, int root, struct error *err);

request_handler share_make_volume;
