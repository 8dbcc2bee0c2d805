/* What a pipeline's specialists have recorded: {threadId, brief, sections: {role: section},
 * createdAt, updatedAt}. Each caller gets a copy of its own, since threads must share no JSON. */
#pragma once

#include <pthread.h>

#include "agent/conversation.h"
#include "agent/pipeline.h"

#define BLUEPRINT_FILE "blueprint.json"

/* Keeps the latest, in a conversation's directory. Threads may share it. */
struct blueprint_store {
    pthread_mutex_t lock;
    const struct conversation *conversation;
    json_t *latest; /* NULL before a start */
};

int blueprint_open(struct blueprint_store *store, const struct conversation *conversation,
                   struct error *err);
void blueprint_close(struct blueprint_store *store);

/* NULL before a start. */
json_t *blueprint_get(struct blueprint_store *store);

/* These return the blueprint, once that is on disk. The first keeps one that exists, unless
 * `restart`. In the second, `submission` has content, and perhaps a verdict and blockers. */
json_t *blueprint_start(struct blueprint_store *store, const char *brief, bool restart,
                        struct error *err);
json_t *blueprint_submit(struct blueprint_store *store, const struct role *role, json_t *submission,
                         struct error *err);

json_t *blueprint_section(const json_t *blueprint, const struct role *role);
