/* The warden's own note of what it has made for a sandbox, so that it never acts on a pid or a
 * path from the gateway. Each thing is noted before it is made, or before it may run. */
#pragma once

#include "warden/warden.h"

struct record {
    const char *id;
    int fd; /* locked, so one worker at a time handles a sandbox */

    /* The rest is zero unless it was noted by this instance since the host last booted. */
    bool current;
    struct cgroup_roots cgroups;
    uid_t first_id;
    int64_t disk_mb;
    pid_t pid;
    int64_t start_time;
    char volumes[WARDEN_MOUNTS_MAX * (WARDEN_NAME_MAX + 1) + 1]; /* a space after each id */
};

#define auto_record AUTO(record_close)

/* Opens, locks and reads a record. `flags` may add O_CREAT and O_EXCL, or O_NONBLOCK to only look,
 * with no lock. */
int record_open(const struct warden *warden, const char *id, int flags, struct record *record,
                struct error *err);
void record_close(struct record *record);

int record_save(const struct warden *warden, struct record *record, struct error *err);
int record_save_guest(const struct warden *warden, struct record *record, pid_t pid,
                      struct error *err);
int record_delete(const struct record *record, struct error *err);

/* A pidfd for the guest, or ERROR_NOT_FOUND if it is no longer running. */
int record_open_guest(const struct record *record, struct error *err);
