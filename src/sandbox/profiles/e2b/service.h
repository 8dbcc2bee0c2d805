/* The service's API, and the way to the ports of its sandboxes. */
#pragma once

#include "sandbox/profiles/e2b/e2b.h"
#include "sandbox/profiles/e2b/trip.h"
#include "sandbox/sandbox.h"

#define REMOTE_ID_SIZE 128
#define QUICK_MS 10000
#define SLOW_MS 120000 /* for what moves a machine's memory */

int service_prepare(const struct e2b_settings *settings, struct error *err);
int64_t service_timeout_s(void);

struct service_call {
    const char *method;
    const char *path;
    json_t *body; /* which is released; or NULL */
    int64_t timeout_ms;
    struct trip *trip; /* whose connection to use, or NULL */
};

/* `reply` may be NULL. Only the service's own 404 is ERROR_NOT_FOUND, and 409 is ERROR_EXISTS. */
int service_call(struct service_call call, json_t **reply, struct error *err);

/* The same for /sandboxes/<remote_id><path>. */
int service_call_about(const char *remote_id, struct service_call call, json_t **reply,
                       struct error *err);

/* Fails with what a reply says. */
int service_refused(const struct trip *trip, struct error *err);

/* The metadata that marks a sandbox there as this one of ours. */
json_t *service_tags(const char *id);

/* Those that carry this state directory's tags and, unless it is NULL, this id: an object of
 * {"id", "paused"} by remote id. */
json_t *service_list(struct trip *trip, const char *id, struct error *err);

/* How to reach one of our sandboxes there. */
struct remote {
    char id[SANDBOX_ID_SIZE];
    char remote_id[REMOTE_ID_SIZE];
    char domain[DOMAIN_SIZE]; /* this and the tokens may be empty */
    char envd_token[KIB];
    char traffic_token[KIB];
    char door_salt[33]; /* from which the secrets of its present door are derived */
};

/* From the reply to a create. */
int remote_save(const char *id, const json_t *made, struct remote *remote, struct error *err);

/* Stores it as it now is. */
int remote_update(const struct remote *remote, struct error *err);

/* Fails with ERROR_NOT_RUNNING if there is none. */
int remote_load(const char *id, struct remote *remote, struct error *err);

int remote_find_port(const struct remote *remote, int port, struct endpoint *endpoint,
                     struct error *err);

/* A request to one of its ports. */
int remote_ask(const struct remote *remote, int port, struct trip_request request,
               struct trip *trip, struct error *err);
