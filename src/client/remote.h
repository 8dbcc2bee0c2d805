/* Sandboxes, as a client knows them. */
#pragma once

#include "client/call.h"

#define REMOTE_ID_MAX 64

/* What it takes to reach inside one. */
struct remote {
    char id[REMOTE_ID_MAX + 1];
    char token[256];
};

struct remote_spec {
    const char *template; /* NULL for the base one */
    int64_t timeout_s;    /* 0 for the server's default */
    json_t *metadata;     /* these two are objects of strings, or NULL */
    json_t *variables;
};

int remote_create(struct client *client, const struct remote_spec *spec, struct remote *box,
                  struct error *err);

/* `name` is an id, or the start of just one. The sandbox's deadline stays as it is. */
int remote_find(struct client *client, const char *name, struct remote *box, struct error *err);

/* Lists those that have all of `metadata`, which may be NULL. */
json_t *remote_list(struct client *client, json_t *metadata, struct error *err);

int remote_set_timeout(struct client *client, const struct remote *box, int64_t seconds,
                       struct error *err);
int remote_kill(struct client *client, const struct remote *box, struct error *err);
