/* MCP over a carrier, in whichever era the server speaks. Threads share a session by counted
 * references. */
#pragma once

#include "tools/upstream/carrier.h"

struct session {
    atomic_int references;
    struct entry *entry;
    struct carrier *carrier;
    const char *version;
    bool is_modern;
    bool is_open; /* its handshake is over */
    bool has_tools, has_resources, has_prompts;
    atomic_llong last_id;
};

struct session *session_open(struct entry *entry, int64_t tenant, struct wait wait,
                             struct error *err);

struct session *session_retain(struct session *session);
void session_release(struct session *session);
DEFINE_RELEASE(release_session, struct session *, session_release)
#define auto_session AUTO(release_session)

struct question {
    const char *method;
    json_t *params;       /* or NULL */
    const json_t *schema; /* of a tool's arguments, or NULL */
    struct wait wait;
    struct allowance allowance;

    /* After a failure. */
    bool may_have_acted;
    bool was_refused; /* it answered with an error */
};

/* Returns the result, an object with the credentials masked. If the wait ends first, the server is
 * told to stop. */
json_t *session_ask(struct session *session, struct question *question, struct error *err);
