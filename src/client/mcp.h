/* Carrying a client's MCP messages to /mcp, with the headers that its revision needs. */
#pragma once

#include <pthread.h>

#include "client/call.h"

/* What `initialize` has settled, for the revisions that have one. Threads may share it. */
struct mcp_session {
    pthread_mutex_t lock;
    char id[128], version[32];
};

struct mcp_post {
    const char *path; /* with its query */
    struct mcp_session *session;
    const struct buf *text;
    json_t *message; /* the same, parsed: one message or a batch */

    /* Is given each notification that comes ahead of the answer. May be NULL. */
    void (*notify)(void *context, const json_t *notification);
    void *context;
};

/* Sets `answer` to the server's, which may be an error with no id, or to NULL if it has none. */
int mcp_post(struct client *client, const struct mcp_post *post, json_t **answer,
             struct error *err);
