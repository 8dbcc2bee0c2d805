/* The process that reads data/ for a backup. The gateway can write there, so this runs as its user:
 * root parses no database of the gateway's, follows none of its links, and talks to no S3 store. */
#pragma once

#include "server/backup/job.h"
#include "store/backup.h"

struct clerk {
    pid_t pid;
    int link;
};

#define NO_CLERK ((struct clerk){.link = -1})
#define auto_clerk AUTO(clerk_dismiss)

/* It copies the database at once. */
int clerk_start(struct clerk *clerk, const struct job *job, int data, struct error *err);

/* First, what that copy needs outside data/. The names are fit for the warden. */
int clerk_each_needed(struct clerk *clerk, stored_visitor *visit, void *context, struct error *err);

/* Then the size of what is in data/. */
int clerk_measure(struct clerk *clerk, int64_t *bytes, struct error *err);

/* Last, the files of data/, each by its path there. `file` is -1 for one that is lost. */
int clerk_each_file(struct clerk *clerk, object_visitor *visit, void *context, struct error *err);

void clerk_dismiss(struct clerk *clerk);
