/* A workspace is what a tenant's key names: one sandbox at a time, and the artifacts that outlive
 * each. The sandbox carries its key in its own spec, so the two are stored as one. */
#pragma once

#include "auth/rights.h"
#include "egress/policy.h"
#include "sandbox/sandbox.h"

#define WORKSPACE_DATA "/workspace/data"
#define WORKSPACE_KEY_MAX 1100

/* Which sandbox a caller means, and what it should be if one is made. */
struct selection {
    int64_t tenant;
    const char *key;
    const char *template_name; /* these two are NULL if the caller does not care */
    const char *profile;
    json_t *folders;       /* as mount.h has them, or NULL */
    struct policy *policy; /* or NULL */
    bool is_persistent;
    bool says_persistent; /* either way, rather than leaving it to the default */
    enum {
        CREATE_AUTO,
        CREATE_EXPLICIT,
        CREATE_NEVER,
    } create;
    const char *tools;           /* the only ones that it may call, with commas between; or NULL */
    const struct key *principal; /* the API key that is asking, or what stands for a UCAN */
};

/* The rest is for this folder. */

enum workspace_need {
    NEEDS_SANDBOX, /* running */
    NEEDS_FILES,   /* stored, if it has a sandbox that is running */
    NEEDS_NOTHING,
};

/* A call's stay in a workspace, which is not idle meanwhile. Starts zeroed. */
struct visit {
    const struct selection *selection;
    struct workspace *workspace;
    struct sandbox *box; /* or NULL, unless it was needed */
    int caller;          /* a socket, as in a wait */
    const char *code;    /* for a failure that callers tell apart from others */
    char warning[700];
};

/* Leave even if it fails. */
int workspace_enter(const struct selection *selection, enum workspace_need need, int caller,
                    struct visit *visit, struct error *err);
void workspace_leave(struct visit *visit);

/* Stores what has changed. A failure becomes the visit's warning. The second is for one who has
 * the turn. */
void workspace_sync(struct visit *visit);
void workspace_sync_in_turn(struct visit *visit);

/* `lifetime_s` is 0 for one that lives as if it had been made on first use. */
int workspace_create(struct visit *visit, const char *template_name, int64_t lifetime_s,
                     struct error *err);
int workspace_kill(struct visit *visit, struct error *err);

/* Keeps other calls from syncing or editing until it goes out of scope. */
#define auto_turn AUTO(workspace_end_turn)
struct workspace *workspace_take_turn(const struct visit *visit, struct error *err);
void workspace_end_turn(struct workspace **workspace);

/* The secrets that its background processes were given are remembered, in memory only, to be
 * masked. The second returns a new array of them. */
void workspace_remember_secrets(const struct visit *visit, json_t *secrets);
json_t *workspace_secrets(const struct visit *visit);
