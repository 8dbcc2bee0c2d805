/* The action log: each tenant's last 10,000 tool calls, without their arguments or results. */
#pragma once

#include "store/store.h"

#define ACTION_ID_SIZE 80
#define ACTION_TOOL_SIZE 200

struct action {
    int64_t tenant;
    int64_t number; /* which rises within a tenant */
    const char *id;
    const char *parent; /* the id of the run or the action that made it, or NULL */
    const char *tool;
    int64_t at_ms;
    const char *outcome; /* running, ok, failed, cancelled or unknown */
    int64_t duration_ms; /* -1 if its end was not seen */
};

/* The first gives it a number, and the second records its outcome and duration. */
int store_begin_action(struct action *action, struct error *err);
int store_end_action(const struct action *action, struct error *err);

/* At start: what an earlier server left running has an unknown outcome. */
int store_abandon_actions(struct error *err);

/* The newest first, from below `before` unless that is 0. `visit` must not use the store. */
int store_each_action(int64_t tenant, int64_t before, int64_t limit,
                      int (*visit)(const struct action *action, void *context, struct error *err),
                      void *context, struct error *err);
