/* Tools and roots that a request declares, and that its client runs. A call is told to the client,
 * whose answer comes in another request. */
#pragma once

#include "tools/dispatch.h"

/* Both start NULL. */
struct declared {
    json_t *kept;    /* an object of the entries, by name */
    json_t *dropped; /* an array of {name, reason} */
};

void declared_free(struct declared *declared);

/* A bad entry is dropped, never repaired, and one line is logged for all of those. The first takes
 * an array of {name, description, schema}, and the second an object of {kind, count?}. */
void declared_read_tools(const struct caller *caller, json_t *entries, struct declared *declared);
void declared_read_roots(json_t *entries, struct declared *declared);

/* Whether a root could have this name. */
bool declared_is_root_name(const char *name);

/* For dispatch(). */
json_t *declared_call(const struct caller *caller, const struct target *target, json_t *arguments,
                      bool *is_unknown, struct error *err);

/* Takes an answer in one of dispatch()'s forms. Fails with ERROR_NOT_FOUND unless a call of this
 * key's tenant is waiting for one. */
int declared_answer(const struct key *key, const char *id, json_t *answer, struct error *err);
