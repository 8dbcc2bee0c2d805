/* The snapshots that should exist. Every change here survives a power cut. */
#pragma once

#include "store/store.h"

struct snapshot_row {
    int64_t number; /* rises with each that is added */
    const char *id;
    int64_t tenant;
    const char *name; /* NULL if it has none */
    const char *sandbox;
    const char *settings; /* JSON */
    const char *secrets;  /* JSON, which the store encrypts */
};

/* Each condition holds for all if it is 0 or NULL. */
struct snapshot_query {
    int64_t tenant;
    const char *id;
    const char *name; /* with its tag, or without for every tag */
    const char *sandbox;
    int64_t before; /* a number */
    int64_t limit;
};

/* It takes its name from any other of the tenant's, which is left with none, and whose id is
 * appended to `displaced`. */
int store_add_snapshot(const struct snapshot_row *row, struct buf *displaced, struct error *err);

/* Newest first. `visit` must not use the store. */
int store_each_snapshot(const struct snapshot_query *query,
                        int (*visit)(const struct snapshot_row *row, void *context,
                                     struct error *err),
                        void *context, struct error *err);

/* Fails with ERROR_NOT_FOUND if it has gone already. */
int store_delete_snapshot(const char *id, struct error *err);
