/* The sandboxes that should exist. */
#pragma once

#include "store/store.h"

struct sandbox_row {
    const char *id;
    int64_t tenant;
    const char *state;
    int64_t started_ms;
    int64_t deadline_ms;
    const char *settings; /* JSON */
    const char *secrets;  /* JSON, which the store encrypts */
};

int store_add_sandbox(const struct sandbox_row *row, struct error *err);
int store_set_sandbox_deadline(const char *id, int64_t deadline_ms, struct error *err);
int store_delete_sandbox(const char *id, struct error *err);

/* Oldest first. `visit` must not use the store. */
int store_each_sandbox(int (*visit)(const struct sandbox_row *row, struct error *err),
                       struct error *err);
