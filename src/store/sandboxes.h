/* The sandboxes that should exist. */
#pragma once

#include "store/store.h"

struct sandbox_row {
    const char *id;
    int64_t tenant;
    int64_t started_ms;
    const char *settings; /* JSON */
    const char *secrets;  /* JSON, which the store encrypts */

    /* What changes. */
    const char *state;
    int64_t deadline_ms;
    int64_t paused_ms;
    int64_t retention_s;
};

int store_add_sandbox(const struct sandbox_row *row, struct error *err);

/* With `durably`, the whole row survives a power cut. */
int store_update_sandbox(const struct sandbox_row *row, bool durably, struct error *err);

/* It survives a power cut. */
int store_update_sandbox_secrets(const char *id, const char *secrets, struct error *err);

/* Leaves an ending in its place: see history.h. If that fails for want of room, it is tried again
 * until there is some, since the sandbox ends all the same. */
int store_end_sandbox(const char *id, const char *reason, struct error *err);

/* Oldest first. `visit` must not use the store. */
int store_each_sandbox(int (*visit)(const struct sandbox_row *row, struct error *err),
                       struct error *err);
