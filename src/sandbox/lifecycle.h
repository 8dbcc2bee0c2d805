/* Changes of state, for this folder. Each needs the sandbox's `changing` held. */
#pragma once

#include "sandbox/journal.h"
#include "sandbox/registry.h"

/* As sandbox_create, without waiting for it to be ready. This one takes `changing` itself. */
struct sandbox *lifecycle_create(const struct sandbox_spec *spec, struct error *err);

int lifecycle_check_running(const struct sandbox *box, struct error *err);

/* Only in memory. Whatever is tied to a sandbox that is no longer running is cut off. */
void lifecycle_set_status(struct sandbox *box, struct sandbox_status status);

/* In the store too. */
int lifecycle_save_status(struct sandbox *box, struct sandbox_status status, bool durably,
                          struct error *err);

/* Starts a guest, which has been admitted. Its state is left for the caller to set. */
int lifecycle_boot(struct sandbox *box, bool has_disk, struct error *err);

/* For when its guest has gone, or is about to. */
void lifecycle_let_go(struct sandbox *box);

/* If the profile cannot remove it, lifecycle_remove is called again later. */
int lifecycle_end(struct sandbox *box, enum ending_reason reason, struct error *err);
int lifecycle_remove(struct sandbox *box, struct error *err);

/* The rest is in pause.c. */
int lifecycle_pause(struct sandbox *box, enum sandbox_state state, const char *why,
                    struct error *err);

/* For one whose guest has gone by itself. Its files are kept if it was paused
 * or would have been. */
void lifecycle_lose(struct sandbox *box, enum ending_reason reason);

/* For a running one that something else has paused. */
void lifecycle_find_paused(struct sandbox *box, enum sandbox_state state);

/* For a source after a copy has failed, which may have left it frozen. */
void lifecycle_mend_source(struct sandbox *box);
