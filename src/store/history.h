/* What has happened to sandboxes: the last 1,000 events of each, and how those that have ended did.
 * Endings and their events are kept for 7 days, and up to 1,000 for each tenant. */
#pragma once

#include "store/store.h"

struct event {
    const char *sandbox;
    int64_t at_ms;
    bool is_warning;
    const char *message; /* encrypted, as it may quote a command */
};

struct ending {
    const char *id;
    int64_t started_ms;
    int64_t ended_ms;
    const char *reason;
    const char *settings;
    int64_t tenant;
};

/* Visitors must not use the store. */
typedef int event_visitor(const struct event *event, void *context, struct error *err);
typedef int ending_visitor(const struct ending *ending, void *context, struct error *err);

int store_add_events(const struct event *events, size_t count, struct error *err);

/* Oldest first. */
int store_each_event(const char *sandbox, event_visitor *visit, void *context, struct error *err);

/* Newest first: a tenant's one with this id or, given NULL, all of its. A negative tenant means
 * every one's, of which only the latest 1,000 are given. */
int store_each_ending(int64_t tenant, const char *id, ending_visitor *visit, void *context,
                      struct error *err);

int store_prune_history(struct error *err);
