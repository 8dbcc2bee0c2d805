/* A model behind an OpenAI-compatible chat endpoint. Threads may share it. */
#pragma once

#include <stdatomic.h>

#include "agent/console.h"
#include "client/address.h"

#define MODEL_USUAL_WINDOW 100000

struct model {
    struct address endpoint;
    struct buf authorization; /* the header, or empty */
    char name[256];
    int64_t window; /* in tokens */
    atomic_bool refuses_parallel_option;
};

void model_free(struct model *model);

/* Reads OPENAI_BASE_URL, and takes OPENAI_API_KEY out of the environment, so that nothing started
 * from here inherits it. Call it before there are threads. */
int model_from_environment(struct model *model, struct error *err);

/* With no `name`, takes the endpoint's only model. With a `window` of 0, asks the endpoint. */
int model_choose(struct model *model, const char *name, int64_t window, struct error *err);

/* Returns the assistant's next message, whose text is shown as it comes. `tools` are as MCP lists
 * them. It tries again after whatever may pass. ERROR_TOO_LARGE means that the messages do not fit
 * in the window, and ERROR_CANCELED that the voice was stopped. */
json_t *model_complete(struct model *model, json_t *messages, const json_t *tools,
                       const struct voice *voice, struct error *err);
