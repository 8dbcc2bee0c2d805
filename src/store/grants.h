/* Grants to attach to a sandbox, and the passes that keys have drawn on them. A grant goes with its
 * sandbox and with either key, and a pass is in force while any grant for its key is. */
#pragma once

#include <jansson.h>

#include "store/keys.h"

#define GRANT_ID_LEN 12
#define PASS_ID_LEN 16

struct grant_row {
    const char *id;
    const char *sandbox;
    const char *grantor; /* a key's id */
    const char *grantee; /* the same; or NULL, with a kind */
    const char *kind;    /* of the keys of the sandbox's tenant; or NULL */
    int64_t created_ms;
    int64_t expires_ms;
};

/* These two survive a power cut. */
int store_add_grant(const struct grant_row *row, struct error *err);
int store_delete_grant(const char *sandbox, const char *id, struct error *err);

/* Those in force, oldest first. `visit` must not use the store. */
int store_each_grant(const char *sandbox,
                     int (*visit)(const struct grant_row *row, void *context, struct error *err),
                     void *context, struct error *err);

/* Returns 1 with the id of the key's pass, or 0 if no grant in force is for it. The id takes
 * PASS_ID_LEN + 1 bytes, and is the same each time while any such grant lasts. */
int store_draw_pass(const char *sandbox, const char *key, char *id, struct error *err);

/* Returns 1 if it is in force, else 0. */
int store_check_pass(const char *id, struct error *err);

/* Those of a sandbox or, given NULL, of all: an object from each one's id to its sandbox's. Some
 * may no longer be in force. */
json_t *store_list_passes(const char *sandbox, struct error *err);
