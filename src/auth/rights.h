/* What a key may do, whatever protocol brings it. Each refusal here is ERROR_FORBIDDEN. */
#pragma once

#include <jansson.h>

#include "store/keys.h"

#define EVERY_RIGHT ((struct rights){.kind = "user", .holds = HOLDS_SPAWN | HOLDS_MANAGE})

/* A column of the tables of routes and of tools, which do not compile without it. */
enum right {
    BY_ACCESS, /* for a route that takes no key, or only the operator's. No key holds this */
    TO_READ,
    TO_WORK, /* spawn or manage */
    TO_SPAWN,
    TO_MANAGE,

    /* These are on one sandbox: the route's {id}, or the workspace's. See sandbox/permit.h. */
    TO_SEE,     /* any key of its tenant, or a grantee */
    TO_ATTACH,  /* control, or a grant */
    TO_CONTROL, /* manage, or spawn if this key made it */
    TO_FORK,    /* control and spawn */
    TO_SAVE,    /* control and manage */
};

/* These two know nothing of any sandbox, so for a right on one they are only the first check. */
bool key_holds(const struct key *key, enum right right);
int key_require(const struct key *key, enum right right, struct error *err);

bool key_holds_everything(const struct key *key);

/* These pass a key that is limited to none. `name` has no tag, and NULL is no template at all. */
int key_require_profile(const struct key *key, const char *name, struct error *err);
int key_require_template(const struct key *key, const char *name, struct error *err);

int rights_check_kind(const char *kind, struct error *err);

/* From and to the members kind, holds, profiles and templates. One that is absent puts no limit on
 * the key. */
int rights_read(const json_t *object, struct rights *rights, struct error *err);
json_t *rights_describe(const struct rights *rights);
