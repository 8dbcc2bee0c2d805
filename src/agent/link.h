/* The way to hutch's tools: /mcp, in its stateless revision. Threads may share it. */
#pragma once

#include "agent/console.h"
#include "client/client.h"

struct link {
    /* Is asked for each request, as the server may have restarted on another port. */
    struct client *(*dial)(const void *context, struct error *err);
    const void *context;
    const char *path;    /* with the query that chooses the sandbox */
    bool only_attaches;  /* it can neither make that sandbox nor kill it */
    const json_t *tools; /* the names of the only ones that its scripts may call, or NULL */
};

/* Sends a request, and returns its result. Takes `params`. */
json_t *link_request(const struct link *link, const struct voice *voice, const char *method,
                     json_t *params, struct error *err);

/* Calls a tool, and returns what it gave as one string. To stop the voice cancels the call. */
json_t *link_call(const struct link *link, const struct voice *voice, const char *tool,
                  json_t *arguments, struct error *err);

/* The same for one of hutch's own, whose result is an object. Takes `arguments`. If that tells of a
 * failure, this fails too, with ERROR_NOT_RUNNING if it is for lack of a sandbox. */
json_t *link_use(const struct link *link, const struct voice *voice, const char *tool,
                 json_t *arguments, struct error *err);

/* Appends a file's text. Returns 1 if it left some out, for lack of room in `out`. */
int link_read_file(const struct link *link, const struct voice *voice, const char *path,
                   struct buf *out, struct error *err);

/* Gives a server that has stopped answering a while to come back. */
int link_await(const struct link *link, const struct voice *voice, struct error *err);
