/* Reporting the files in a part of a tree, and watching each directory that is passed. A name here
 * is from the tree's root, and starts with '/' unless it is the root's own, which is empty. No link
 * is followed. */
#pragma once

#include "guest/job.h"

#include <sys/stat.h>

struct survey {
    struct job *job;         /* whose path is the tree */
    const char *skipped[32]; /* names of directories, wherever they are */
    size_t skipped_count;
    int root; /* or -1 while it is missing */
    ino_t root_inode;
    int watches;
    void *directories;      /* a tree, by watch */
    bool is_blind;          /* something may have changed unseen */
    bool has_linked_change; /* to a file whose other names are not known */
};

/* Call this before each round of reports. */
int survey_open_root(struct survey *survey, struct error *err);

/* Sends a GUEST_SCOPE, and a GUEST_FOUND for all that is at that name or beneath it. */
int survey_report(struct survey *survey, const char *name, struct error *err);

/* The name of a watched directory, or NULL. */
const char *survey_directory(const struct survey *survey, int watch);
void survey_forget(struct survey *survey, int watch);

/* Answers GUEST_READ_MANY. */
job_handler survey_read_many;
