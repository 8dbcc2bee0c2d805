/* Requests that a client has marked with an idempotency key, so that a repeat does nothing twice.
 * Each is remembered for a day. */
#pragma once

#include "store/store.h"

enum attempt {
    ATTEMPT_FIRST,    /* the caller must now finish or withdraw it */
    ATTEMPT_REPEAT,   /* `reply` holds the first one's */
    ATTEMPT_MISMATCH, /* the key was used for another request */
    ATTEMPT_IN_PROGRESS,
    ATTEMPT_INTERRUPTED, /* the server stopped during the first */
};

/* Returns an enum attempt. */
int store_begin_attempt(int64_t tenant, const char *key, const char *request_hash,
                        struct buf *reply, struct error *err);
int store_finish_attempt(int64_t tenant, const char *key, const char *reply, struct error *err);
int store_withdraw_attempt(int64_t tenant, const char *key, struct error *err);
