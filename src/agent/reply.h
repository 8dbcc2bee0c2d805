/* Puts a model's reply together from the chunks in which it is streamed. */
#pragma once

#include <jansson.h>

#include "base/buf.h"

#define REPLY_CALLS_MAX 128

struct reply {
    struct buf text, reasoning;
    size_t call_count;
    struct reply_call {
        json_int_t index; /* as the stream numbers it, or -1 */
        json_t *members;  /* id, name, and whatever else the server wants back */
        struct buf arguments;
    } calls[REPLY_CALLS_MAX];
    size_t size;
    bool is_finished;
    bool is_cut; /* by the model's limit on its output */
};

#define REPLY_MAX (16 * MIB)
#define REPLY ((struct reply){.text = BUF(REPLY_MAX), .reasoning = BUF(REPLY_MAX)})
#define auto_reply AUTO(reply_free)

/* Leaves it as new. */
void reply_free(struct reply *reply);

/* Takes one chunk, or a whole reply that was not streamed. */
int reply_add(struct reply *reply, const json_t *chunk, struct error *err);

/* The assistant's message. Each call in it has an id of its own, a name, and text for arguments. */
json_t *reply_message(const struct reply *reply);
