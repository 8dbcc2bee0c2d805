/* One build as it goes on, for this folder. Each step starts a sandbox from the last step's image,
 * and saves it as the next, so a step does the same whether or not those before it were cached. */
#pragma once

#include "sandbox/journal.h"
#include "sandbox/process.h"
#include "template/build_log.h"
#include "template/template.h"

#include <pthread.h>
#include <stdatomic.h>

struct builder {
    struct template_row template;
    char id[BUILD_ID_SIZE];
    json_t *settings;
    json_t *recipe;
    int64_t deadline;   /* on the steady clock */
    struct image image; /* so far; it has no id at first */
    struct journal_listener listener;
    struct process_listener output; /* which puts a command's in the log */
    struct build_log log;
    atomic_bool is_canceled;
    char step[16]; /* "base", a number or "finalize": changed only while there is no sandbox */

    pthread_mutex_t lock; /* to write this, or read it from another thread */
    struct sandbox *box;
};

void builder_free(struct builder *builder);
void builder_cancel(struct builder *builder);

void builder_log(struct builder *builder, const char *level, const char *format, ...) PRINTF(3, 4);

/* Does the step's work in `builder->box`, and may change `config`. */
typedef int step_work(struct builder *builder, const void *context, json_t *config,
                      struct error *err);

struct step {
    const char *title;
    const json_t *identity; /* all that decides the result, beside the image before it */
    bool force;
    step_work *work; /* or NULL */
    const void *context;
};

/* Moves on to the step's image, from the cache if it can. */
int builder_take_step(struct builder *builder, const struct step *step, struct error *err);

/* Starts a sandbox as a tenant's would start from the finished template. */
int builder_try_out(struct builder *builder, struct error *err);

void builder_end_sandbox(struct builder *builder);

/* An operation on the present sandbox. */
struct operation builder_operation(const struct builder *builder, const char *user);

/* Runs one of hutch's own scripts as root, by /bin/sh, with one argument. Its standard output is
 * appended to `said`, if that is given, and the rest goes in the log. */
int builder_run_script(struct builder *builder, const char *script, const char *argument,
                       struct buf *said, struct error *err);
