/* A build's log, for this folder. Commands' output is stored as it comes, up to a limit. Beyond
 * that only its end is kept, where a failure's cause is, and stored last: clients follow a log by
 * counting its lines, so none can be taken out. */
#pragma once

#include "base/source.h"

#include <jansson.h>
#include <pthread.h>

struct build_log {
    const char *build;
    const char *step;
    struct buf unfinished[2]; /* lines of standard output and error */
    size_t stored_bytes;
    json_t *tail; /* of [level, text], once the limit has been reached */
    size_t tail_bytes;

    pthread_mutex_t lock; /* over the warnings alone */
    json_t *warnings;
};

/* Both strings are borrowed, and `step` may change. */
#define BUILD_LOG(build_id, step_name)                                                             \
    ((struct build_log){(build_id), (step_name), .lock = PTHREAD_MUTEX_INITIALIZER})

void build_log_free(struct build_log *log);

#define BUILD_LINE_MAX 2000

/* A line of the server's own, which is stored whatever the limit. */
void build_log_say(struct build_log *log, const char *level, const char *text);

void build_log_output(struct build_log *log, bool is_stderr, struct span bytes);

/* For any thread, even one that may not wait for the store. It is stored with the next output. */
void build_log_warn(struct build_log *log, const char *text);

/* Around each sandbox. A new one's output takes the place of the last one's end. */
void build_log_begin_step(struct build_log *log);
void build_log_end_step(struct build_log *log);

/* Stores the end of the output, if that was held back. */
void build_log_finish(struct build_log *log);
