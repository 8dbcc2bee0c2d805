/* Builds of templates, and their logs. A template keeps those that have a tag, and its last 20.
 * A tenant keeps the logs of the last 100 to have ended. Visitors must not use the store. */
#pragma once

#include "base/error.h"

#include <stdint.h>

#define BUILD_ID_SIZE 37

struct build_row {
    int64_t number; /* rises with each that is added */
    const char *id;
    const char *status; /* waiting, building, ready or error */
    int64_t created_ms;
    int64_t updated_ms;
    const char *settings; /* JSON */
    const char *image;    /* empty once it has been removed */
    const char *tags;     /* a JSON array */
};

/* Each condition but the first holds for all if it is 0 or NULL. */
struct build_query {
    const char *template_id;
    const char *which; /* an id or a tag */
    int64_t before;    /* a number */
    int64_t limit;
};

typedef int build_visitor(const struct build_row *row, void *context, struct error *err);

int store_add_build(const char *template_id, const char *id, const char *settings,
                    struct error *err);

/* Newest first. */
int store_each_build(const struct build_query *query, build_visitor *visit, void *context,
                     struct error *err);

/* Fails with ERROR_EXISTS unless it was waiting. */
int store_begin_build(const char *id, struct error *err);

/* The image that it has got to, which is then kept for it. */
int store_note_build_image(const char *id, const char *image, struct error *err);

/* Given tags, as a JSON array, it is ready and takes them. Given NULL, it has failed. */
int store_end_build(const char *id, const char *settings, const char *tags, struct error *err);

/* Fails those that an earlier server was building. */
int store_abandon_builds(struct error *err);

struct build_line {
    int64_t at_ms;
    const char *level;
    const char *step;
    const char *message; /* encrypted, as it may hold anything */
};

int store_add_build_line(const char *build, const struct build_line *line, struct error *err);

int store_each_build_line(const char *build, int64_t offset, int64_t limit,
                          int (*visit)(const struct build_line *line, void *context,
                                       struct error *err),
                          void *context, struct error *err);
