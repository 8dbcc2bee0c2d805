/* Calls to the Docker daemon. One that does not answer gives ERROR_UNAVAILABLE, a 404
 * ERROR_NOT_FOUND and a 409 ERROR_EXISTS. Paths name no version of the API: each release of Docker
 * drops old ones, and all that is used here has been the same since 20.10. */
#pragma once

#include <jansson.h>

#include "base/source.h"

struct engine_request {
    const char *method;
    const char *type; /* of the body, or NULL if there is none */
    struct span body;
    int64_t timeout_s; /* 0 for the usual */
};

void engine_use(const char *socket);

/* Appends the answer's body to `answer`. */
int engine_exchange(const struct engine_request *request, const char *path, struct buf *answer,
                    struct error *err);

json_t *engine_get(struct error *err, const char *path, ...) PRINTF(2, 3);

/* `body` may be NULL. */
int engine_call(const char *method, const json_t *body, struct error *err, const char *path, ...)
    PRINTF(4, 5);

/* A member of a member. */
static inline json_t *engine_member(const json_t *object, const char *outer, const char *inner)
{
    return json_object_get(json_object_get(object, outer), inner);
}
