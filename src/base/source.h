/* A stream of bytes that is pulled a piece at a time. A decoder is a source that reads from another
 * source. */
#pragma once

#include "base/buf.h"

struct span {
    const char *bytes;
    size_t len;
};

/* The first member of whatever implements it. */
struct source {
    int (*read)(struct source *source, struct span *piece, struct error *err);
};

/* Returns 1 and a piece that is not empty and lasts until the next call, or 0 at the end. */
static inline int source_read(struct source *source, struct span *piece, struct error *err)
{
    return source->read(source, piece, err);
}

/* Appends to `out` until that holds at least `wanted` bytes. Returns 1 then, or 0 if the source
 * ends first. `what` names the contents, should they not fit. */
int source_fill(struct source *source, struct buf *out, size_t wanted, const char *what,
                struct error *err);

struct span_source {
    struct source source;
    struct span rest;
};

int span_source_read(struct source *source, struct span *piece, struct error *err);
#define SPAN_SOURCE(bytes, len) ((struct span_source){{span_source_read}, {bytes, len}})

struct file_source {
    struct source source;
    int fd;
    char *bytes;
};

#define auto_file_source AUTO(file_source_close)

/* Takes the descriptor, which may be -1. */
struct file_source file_source_new(int fd);
void file_source_close(struct file_source *file);
