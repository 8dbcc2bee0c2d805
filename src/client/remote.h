/* Sandboxes, as a client knows them. */
#pragma once

#include "client/call.h"

#define REMOTE_ID_MAX 64

/* What it takes to reach inside one. */
struct remote {
    char id[REMOTE_ID_MAX + 1];
    char token[256]; /* or empty, if the key may not use it */
};

struct remote_spec {
    const char *template; /* NULL for the base one */
    int64_t timeout_s;    /* 0 for the server's default */
    json_t *metadata;     /* these two are objects of strings, or NULL */
    json_t *variables;
    json_t *reach; /* the request's members for mounts and the network, or NULL */
    bool auto_pause;
    bool auto_resume;
};

int remote_create(struct client *client, const struct remote_spec *spec, struct remote *box,
                  struct error *err);

/* `name` is an id, or the start of just one. The sandbox's deadline stays as it is. */
int remote_find(struct client *client, const char *name, struct remote *box, struct error *err);

/* The same, for running commands or using files. */
int remote_find_to_use(struct client *client, const char *name, struct remote *box,
                       struct error *err);

/* The same, but it may also be one that has ended. So only the id is filled in. */
int remote_find_ever(struct client *client, const char *name, struct remote *box,
                     struct error *err);

/* Lists those that have all of `metadata`, which may be NULL. */
json_t *remote_list(struct client *client, json_t *metadata, struct error *err);

/* The same, followed by those that have ended. */
json_t *remote_list_ever(struct client *client, json_t *metadata, struct error *err);

/* False too if the server cannot be asked. */
bool remote_is_paused(struct client *client, const struct remote *box);

/* Fails, saying that it is and what to do about that. */
int remote_explain_paused(const struct remote *box, struct error *err);

/* Whether root can work there: not if its profile has only one user, nor at a `path` to be written,
 * if one is given, in a folder of the host's. */
bool remote_suits_root(struct client *client, const struct remote *box, const char *path);

/* Returns the entries of its log, oldest first. */
json_t *remote_log(struct client *client, const struct remote *box, struct error *err);

/* Returns an outcome for each copy, to give to remote_take_copy. A `timeout_s` of 0, here and in
 * remote_resume, is the server's default. */
json_t *remote_fork(struct client *client, const struct remote *box, int64_t count,
                    int64_t timeout_s, struct error *err);
int remote_take_copy(const json_t *outcome, struct remote *copy, struct error *err);

int remote_pause(struct client *client, const struct remote *box, bool files_only,
                 struct error *err);
int remote_resume(struct client *client, const struct remote *box, bool files_only,
                  int64_t timeout_s, struct error *err);

int remote_set_timeout(struct client *client, const struct remote *box, int64_t seconds,
                       struct error *err);
int remote_kill(struct client *client, const struct remote *box, struct error *err);
