/* The tools that agents call, whatever protocol brings the call. */
#pragma once

#include "tools/settings.h"
#include "tools/workspace.h"

/* Call this before sandboxes_start, and the next after. `settings` must last for good. */
int tools_prepare(const struct tools_settings *settings, struct error *err);
int tools_start(struct error *err);

/* Removes the contents of the artifacts of a tenant that has been erased. */
int tools_erase_tenant(int64_t tenant, struct error *err);

/* Where a browser finds a port of a sandbox, as a string. */
json_t *tools_preview_url(const struct sandbox *box, int64_t port);

/* Who is calling, and how to reach them meanwhile. */
struct caller {
    struct selection selection;
    const char *root_did; /* these two are NULL unless it came with a UCAN */
    const char *invoker_did;
    const char *skills_invocation; /* or NULL */
    json_t *secrets;               /* by the names of the variables that a skill gets them in */

    const char *id; /* of the run or the action that its calls are a part of, or NULL */
    bool is_script;

    int socket;                                           /* whose hanging up cancels the call */
    void (*progress)(void *context, const char *message); /* or NULL */
    int (*reserve)(void *context, size_t bytes, struct error *err); /* memory */
    void (*tell)(void *context, json_t *message); /* takes it. NULL unless it has declared tools */
    void *context;
};

/* As MCP lists them. */
json_t *tools_describe(const struct caller *caller);

bool tools_have(const struct caller *caller, const char *name);

/* The `code` that a result has for such a failure. */
const char *tools_code(const struct error *err);

/* Returns an object with `success`, also when the tool has failed. It fails only with
 * ERROR_NOT_FOUND if there is no such tool, with ERROR_CANCELED, or for want of memory. */
json_t *tools_call(const struct caller *caller, const char *name, json_t *arguments,
                   struct error *err);
