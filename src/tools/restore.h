/* Putting artifacts back in a workspace's sandbox. For this folder. */
#pragma once

#include "store/artifacts.h"
#include "tools/changes.h"
#include "tools/roster.h"

/* These two need the workspace's turn. Each restores all that it can, and then fails if that was
 * not all. */
int restore_all(struct workspace *workspace, int caller, struct error *err);

/* After the host has gone down: those that have gone or been emptied, which it takes out of
 * `changes`. */
int restore_lost(struct workspace *workspace, struct changes *changes, int caller,
                 struct error *err);

int restore_one(struct sandbox *box, const struct artifact_row *row, int caller, struct error *err);
