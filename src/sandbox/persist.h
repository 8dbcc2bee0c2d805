/* A sandbox's stored form, for this folder. The members of its two JSON objects, and the names of
 * its states, are a format: only add to them. */
#pragma once

#include "sandbox/registry.h"
#include "store/sandboxes.h"

#define SANDBOX_LETTER 'i'
#define HELPER_LETTER 'h' /* starts the id of a sandbox that is the server's own */

/* `out` takes SANDBOX_ID_SIZE bytes. The letter says what kind of thing it names. */
void persist_make_id(char letter, char *out);

/* Makes a sandbox with a fresh id and tokens, in memory only. */
struct sandbox *persist_compose(const struct sandbox_spec *spec, struct error *err);

/* For one that is starting: what its profile's ask_defaults gave. */
int persist_take_defaults(struct sandbox *box, json_t *defaults, struct error *err);

/* Fills in all of a spec but its tenant and its variables. It points into `settings`. */
int persist_read_settings(json_t *settings, struct sandbox_spec *spec, struct error *err);

int persist_add(const struct sandbox *box, struct sandbox_status status, struct error *err);
int persist_update(const struct sandbox *box, struct sandbox_status status, bool durably,
                   struct error *err);
int persist_policy(const struct sandbox *box, const struct policy *policy, struct error *err);
struct sandbox *persist_load(const struct sandbox_row *row, struct error *err);
