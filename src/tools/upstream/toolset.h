/* What a server offers, as tools: its own, and four more for its resources and prompts. */
#pragma once

#include "tools/upstream/session.h"
#include "tools/upstream/upstream.h"

/* It never changes. Threads share it, so copy its JSON rather than taking a reference. */
struct toolset {
    atomic_int references;
    json_t *tools;   /* as upstream_tools has them */
    json_t *by_name; /* by `tool`: one of those, or the index of an extra one */
    int left_out;
};

struct toolset *toolset_fetch(struct session *session, struct wait wait, struct error *err);

struct toolset *toolset_retain(struct toolset *toolset);
void toolset_release(struct toolset *toolset);
DEFINE_RELEASE(release_toolset, struct toolset *, toolset_release)
#define auto_toolset AUTO(release_toolset)

/* Appends copies. */
void toolset_list(const struct toolset *toolset, bool only_names, json_t *tools);

/* As upstream_call, but it leaves `code` alone. No such tool is ERROR_NOT_FOUND. */
json_t *toolset_call(const struct toolset *toolset, struct session *session,
                     struct upstream_call *call, struct wait wait, struct error *err);
