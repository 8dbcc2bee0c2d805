/* Picks what is worth showing from a build's output, for the log and for whoever is following. */
#pragma once

#include <stdint.h>

#include "base/source.h"

struct progress {
    void (*show)(const char *line, void *context);
    void *context;

    int64_t began;
    int64_t shown_at;
    struct buf line;
    char recent[12][200]; /* to show if the build fails */
    size_t line_count;
};

struct progress progress_begin(const char *template_name,
                               void (*show)(const char *line, void *context), void *context);
void progress_take(struct span output, void *progress);
void progress_end(struct progress *progress, bool failed);
