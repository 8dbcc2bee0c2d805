/* Calling a tool, wherever it comes from. Every call goes through here, and into the action log. */
#pragma once

#include "tools/tools.h"

struct target {
    enum {
        FROM_HUTCH,
        FROM_UPSTREAM,
        FROM_APP,
        FROM_CALLER,
    } source;
    char server[130]; /* upstream's; or the root, if it is the caller's and has one */
    char tool[260];
    json_t *path;        /* with a root */
    int64_t patience_ms; /* with the caller, or 0 for the usual */
};

#define APP_PREFIX "app__"

/* For apps and upstream servers, whose word that a tool only reads is not taken. */
#define TO_CALL_OTHERS TO_WORK

/* Finds a tool by the name that it has in MCP. */
bool target_find(const struct caller *caller, const char *name, struct target *target);

/* Whether the caller's own list of tools, if it has given one, has that name. */
bool dispatch_offers(const struct caller *caller, const char *name);

/* Returns {ok: true, data}, or {ok: false, error: {code, message, details?}} where `details` is the
 * result of a tool that ran and failed. It fails itself only if it is cancelled, or for want of
 * memory. `arguments` may be NULL. */
json_t *dispatch(const struct caller *caller, const struct target *target, json_t *arguments,
                 struct error *err);

/* Make the two forms. The first takes the data. */
json_t *dispatch_success(json_t *data);
json_t *dispatch_failure(const char *code, const char *format, ...) PRINTF(2, 3);

/* A wait for upstream servers to list their tools. */
struct wait dispatch_listing_wait(const struct caller *caller);
