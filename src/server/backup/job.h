/* What `hutch backup` and `hutch restore` share: their command line, their warden, and the names in
 * the file. docs/backup.md describes the format, which every later release must read. */
#pragma once

#include <pwd.h>

#include "server/settings.h"
#include "wire/warden.h"

#define BACKUP_FORMAT 1
#define BACKUP_MANIFEST "manifest.json"
#define BACKUP_SETTINGS "hutch.yaml.original"
#define BACKUP_OMISSIONS "left-out.txt"
#define OMISSIONS_MAX (64 * KIB)

struct job {
    struct settings settings;
    char config[PATH_MAX]; /* the settings' file, or empty */
    const char *file;      /* NULL for standard input or output */
    struct passwd gateway;
    bool is_rootless;
};

/* Reads the command line and runs the job. Returns the exit status. */
int job_main(int argc, char **argv, const char *usage,
             int (*run)(const struct job *job, struct error *err));

/* Tells of something that is left out. The job goes on, and its exit status will say so. */
void job_omit(const char *format, ...) PRINTF(1, 2);

/* The first of those, a line for each. */
const char *job_omissions(void);

/* Starts a warden that shares `lock`. Without root this process then enters its user namespace,
 * where sandboxes' files have the same ids whoever the user is. */
int job_start_warden(const struct job *job, int state, int lock, struct error *err);

/* Returns disks/, with the pool mounted there, and made or grown if need be. `pool_mb` is as in the
 * settings, and becomes its size, or 0 if there is none. */
int job_open_disks(enum storage_driver driver, int64_t *pool_mb, struct error *err);

/* WARDEN_STAGE or WARDEN_MAKE_DISK. */
int job_ask_warden(enum warden_frame type, const char *id, struct error *err);
