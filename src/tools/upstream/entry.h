/* One server, as the operator has described it. An entry never changes, and is shared by counted
 * references. For this folder, as are all the headers here but upstream.h. */
#pragma once

#include "egress/policy.h"
#include "tools/upstream/post.h"

#include <jansson.h>
#include <stdatomic.h>

#define SERVER_NAME_MAX 64
#define DEFAULT_TENANT "default"

enum auth_mode {
    AUTH_NONE,
    AUTH_API_KEY,
    AUTH_CLIENT_CREDENTIALS,
};

struct auth {
    enum auth_mode mode;
    const char *key, *header_name, *value_prefix;
    struct url token_url;
    const char *client_id, *client_secret, *audience, *resource;
    json_t *scopes;
};

/* What was not given is NULL. */
struct entry {
    atomic_int references;
    atomic_bool is_retired; /* it has been changed, removed or overridden */
    char name[SERVER_NAME_MAX + 1];
    bool is_from_file;
    json_t *spec;    /* as it was given, with variables expanded. The rest points into it */
    json_t *secrets; /* see secrets.h */

    bool is_stdio;
    bool is_disabled;
    int64_t timeout_ms;
    json_t *tenants; /* an array of names, or "*" */

    struct url url;
    json_t *headers;
    struct auth auth;

    const char *command, *cwd, *template_name;
    json_t *args, *env, *mounts;
    bool is_sandboxed;
    struct policy *policy;
};

/* After a failure, `blame` has the keys that lead from the entry to what is wrong. They last as
 * long as `given`. */
struct entry *entry_read(const char *name, json_t *given, bool is_from_file, const char *blame[2],
                         struct error *err);

struct entry *entry_retain(struct entry *entry);
void entry_release(struct entry *entry);
DEFINE_RELEASE(release_entry, struct entry *, entry_release)
#define auto_entry AUTO(release_entry)

bool entry_admits(const struct entry *entry, int64_t tenant);
