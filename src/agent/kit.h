/* A kit is a family of tools. Which of them an agent has can change from step to step. */
#pragma once

#include "agent/agent.h"

/* How a call is fitted in among the others of its reply. */
enum pace {
    PACE_SIDE_BY_SIDE, /* on a thread of its own */
    PACE_AT_ONCE,      /* on the agent's thread */
    PACE_IN_TURN,      /* the same, once those before it have ended */
};

struct kit {
    /* Appends those that it has now, as MCP would list them. */
    void (*offer)(const struct agent *agent, json_t *tools);

    /* Returns the result: a string, or else a value to be given as JSON. */
    json_t *(*call)(struct agent *agent, const char *name, json_t *arguments, struct error *err);

    /* If this is NULL, all are made at once. */
    enum pace (*pace_of)(const char *name);

    /* Fails with the reason, if `name` is one of its tools that is not on offer. May be NULL. */
    int (*explain)(const struct agent *agent, const char *name, struct error *err);
};

extern const struct kit hutch_kit, worker_kit, conductor_kit, specialist_kit;

json_t *kits_offer(const struct agent *agent);

/* Returns the tool of that name among those on offer, and sets its kit. */
json_t *kits_find(const struct agent *agent, const char *name, const struct kit **kit,
                  struct error *err);

/* For the kits themselves. */

bool kit_allows(const struct agent *agent, const char *name);

/* `parameters` is a JSON Schema's text. */
json_t *kit_describe(const char *name, const char *description, const char *parameters,
                     bool changes_things);

/* A result in the form that hutch's own tools give to a failure. */
json_t *kit_failure(const char *message);

/* The item of a list of tools that has this name, or NULL. */
json_t *kit_named(const json_t *tools, const char *name);
