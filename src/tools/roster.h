/* The workspaces that are in use or have a running sandbox, for this folder. */
#pragma once

#include "base/io.h"
#include "tools/workspace.h"

#include <sys/queue.h>

struct workspace {
    int64_t tenant;
    char *key;

    /* Under the roster's lock. */
    int references;
    int visitors;
    bool is_taken; /* someone has the turn */
    int64_t used_ms;
    json_t *secrets; /* an object with them as keys */
    LIST_ENTRY(workspace) link;

    /* For whoever has the turn. */
    struct sandbox *box; /* as last found */
    bool is_ready;       /* that one is known to be furnished and restored */
    json_t *unstored;    /* changes left over; or NULL unless its guest knows all the others */
    int64_t room;        /* for at least so many more files */
    bool was_busy;       /* with background work, when it was last found idle */

    _Atomic int64_t look_again_ms; /* not before then */
    _Atomic int64_t failing_since_ms;
};

#define auto_workspace AUTO(roster_release)

/* Makes one if need be. */
struct workspace *roster_find(int64_t tenant, const char *key, struct error *err);
void roster_release(struct workspace **workspace);

/* Forgets those that nobody holds and that have no running sandbox. */
void roster_tidy(void);

/* Each call counts as a use. */
void roster_count_visitor(struct workspace *workspace, int change);

/* For how long it has had no visitor, or -1 while it has one. */
int64_t roster_idle_ms(const struct workspace *workspace);

/* One at a time may start, stop or sync its sandbox. Returns the workspace, for auto_turn. */
struct workspace *roster_take_turn(struct workspace *workspace, struct wait wait,
                                   struct error *err);

/* With the turn: brings `box` up to date. */
int roster_find_sandbox(struct workspace *workspace, struct error *err);

/* With the turn: whether `box` has been furnished and restored. The first returns 1 or 0. */
int roster_check_ready(const struct workspace *workspace, struct error *err);
int roster_note_ready(const struct workspace *workspace, struct error *err);

/* A member of the label that a workspace's sandbox has, which is a stored format: key, template,
 * persistent, timed and restored. */
const json_t *roster_label(const struct sandbox_info *info, const char *member);
