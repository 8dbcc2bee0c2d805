/* How to reach each sandbox that another service runs. That is encrypted, as it holds tokens, and
 * is written before the sandbox's own row is. */
#pragma once

#include "base/buf.h"
#include "store/sign.h"

/* A restored directory has its original's master key, so it has this file too, of random text. */
#define STORE_IDENTITY "identity"

/* What marks this directory's sandboxes, and none of its original's or another copy's. */
struct store_signature store_remote_owner(void);
int store_load_identity(struct error *err);

/* It is on disk when this returns. */
int store_set_remote(const char *sandbox, const char *link, struct error *err);

/* Appends it. Returns 1, or 0 if there is none. */
int store_get_remote(const char *sandbox, struct buf *link, struct error *err);

int store_forget_remote(const char *sandbox, struct error *err);

/* Forgets those whose sandbox has no row. None may be starting. */
int store_prune_remotes(struct error *err);
