/* A pipeline at work. The first agent is its conductor, and calls on a specialist for each role. */
#pragma once

#include "agent/agent.h"
#include "agent/blueprint.h"

struct pipeline_run {
    struct pipeline pipeline;
    struct blueprint_store blueprint;
    atomic_bool is_at_work[PIPELINE_ROLES_MAX];

    pthread_mutex_t lock; /* for the rest */
    struct {
        json_t *text; /* NULL if its skill could not be had */
        int64_t expires_ms;
    } instructions[PIPELINE_ROLES_MAX];
};

#define PIPELINE_RUN ((struct pipeline_run){.lock = PTHREAD_MUTEX_INITIALIZER})

/* Appends what a conductor is told. */
void conductor_add_prompt(const struct pipeline *pipeline, struct buf *prompt);

/* Has a new agent do the role's work, on this thread, and returns how that went. */
json_t *specialist_consult(const struct agent *conductor, const struct role *role, const char *task,
                           struct error *err);

/* The instructions of the role's skill, as a string, or NULL if it has none that can be had. */
json_t *instructions_for(const struct agent *specialist);
