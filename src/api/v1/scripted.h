/* What the routes that run JavaScript share. A reply is JSON or, to a caller that has declared
 * something, lines of JSON that end with the same. */
#pragma once

#include "api/mcp/selection.h"
#include "tools/script/declared.h"
#include "tools/script/script.h"

/* Starts zeroed. */
struct scripted {
    struct choice choice;
    struct caller caller;
    struct declared declared;
    struct outcome outcome;
    char id[37];
};

#define auto_scripted AUTO(scripted_free)
void scripted_free(struct scripted *scripted);

/* Reads the query and the body, which may have the members in `known`. */
int scripted_begin(struct request *req, const char *const *known, struct scripted *scripted,
                   struct error *err);

/* The member that holds JavaScript. */
json_t *scripted_source(const struct request *req, const char *member, struct error *err);

/* Begins the lines, with what became of the declarations. */
void scripted_stream(struct request *req, struct scripted *scripted);

/* Takes the body. */
int scripted_reply(struct request *req, int status, json_t *body, struct error *err);

/* Replies with {kind, message, logs}. */
int scripted_reply_failure(struct request *req, const struct outcome *outcome, struct error *err);

void scripted_refuse(struct request *req, const struct error *err);
