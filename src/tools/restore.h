/* Putting artifacts back in a workspace's sandbox. For this folder. */
#pragma once

#include "store/artifacts.h"
#include "tools/changes.h"
#include "tools/roster.h"

/* These two need the workspace's turn. Each restores all that it can, and then fails if that was
 * not all. The first takes those beneath a stored path. It is given the caller's own sandbox,
 * since between two turns the workspace may have lost that one, or got another. */
int restore_tree(const struct workspace *workspace, struct sandbox *box, const char *under,
                 bool replaces, int caller, struct error *err);

/* After the host has gone down: those that have gone, been emptied or gone back to an earlier
 * state, which it takes out of `changes`. */
int restore_lost(struct workspace *workspace, struct changes *changes, int caller,
                 struct error *err);

/* Whether trying again could mend this failure of theirs. */
bool restore_may_yet_work(const struct error *failure);

int restore_one(struct sandbox *box, const struct artifact_row *row, int caller, struct error *err);
