/* One run of JavaScript in a worker, within its limits. The worker is not trusted. */
#pragma once

#include "tools/tools.h"

int scripts_start(struct error *err);

/* Starts zeroed. */
struct outcome {
    json_t *logs;     /* an array of lines */
    json_t *output;   /* what was emitted, or NULL if nothing was */
    json_t *warnings; /* a few sentences about likely mistakes, or NULL */
    json_t *result;   /* NULL if it failed */

    /* If it did. */
    const char *kind; /* the job's name, bundle, input, network, timeout or nondeterministic */
    json_t *message;
};

#define auto_outcome AUTO(outcome_free)
void outcome_free(struct outcome *outcome);

/* The rest is for this folder. */

struct script {
    const struct caller *caller;
    const char *job; /* execute, collect or invoke */
    json_t *request; /* as that function of the prelude's takes it */

    /* For how long it may go with no call out. js.deadline_s holds in any case. */
    int64_t timeout_ms;

    /* Makes a call, on one of several threads. Failing rejects the script's promise. */
    json_t *(*bridge)(const struct caller *caller, const char *path, json_t *args,
                      const void *context, struct error *err);
    const void *context;
};

/* The script's own failure is an outcome. This fails if it could not be run, or was cancelled. */
int script_run(const struct script *script, struct outcome *outcome, struct error *err);

/* Takes the message. */
void outcome_fail(struct outcome *outcome, const char *kind, json_t *message);
