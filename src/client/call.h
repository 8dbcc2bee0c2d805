/* Calls that send and receive JSON, and the errors that come back from them. */
#pragma once

#include <jansson.h>

#include "client/client.h"
#include "http/json.h"

/* Sends `body`, if there is one, and fails unless the status is 2xx. `reply` may be NULL, and is
 * set to NULL for an empty reply. */
int call_send(struct client *client, struct client_request request, const json_t *body,
              json_t **reply, struct error *err);

/* The same for an ordinary route. */
int call_json(struct client *client, const char *method, const char *path, const json_t *body,
              json_t **reply, struct error *err);

/* The same, with no body, for a path that holds a name which someone typed. */
struct named_route {
    const char *method;
    const char *before, *name, *after;
};
int call_named(struct client *client, struct named_route route, json_t **reply, struct error *err);

/* Returns the items of every page of a listing, as one array. */
json_t *call_list(struct client *client, const char *path, struct error *err);

/* Reads the rest of a reply whose status is not 2xx, and fails with what it says. */
int call_refused(struct client *client, int status, struct error *err);

/* Fails with what an error object says. `status` decides the kind if the object does not. */
int call_failure(const json_t *failure, int status, struct error *err);

/* json_pack(), which fails above all on a string that is not UTF-8. */
json_t *call_pack(struct error *err, const char *format, ...);

/* A member that is a string, or else "". */
const char *call_text(const json_t *object, const char *name);
