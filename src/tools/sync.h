/* Storing what has changed in a workspace's sandbox as artifacts. For this folder.
 *
 * Each file that a sandbox holds is noted as it is stored. Only one that is noted can be found to
 * have been deleted, so a sandbox that starts empty deletes nothing. */
#pragma once

#include "base/source.h"
#include "tools/roster.h"

/* As long as a sync may take. One that runs out of time keeps what it has stored so far. */
struct wait sync_wait(int caller);

/* These three need the workspace's turn. The first does nothing unless its sandbox is running and
 * ready, and has no folder of the host's. It stores all that it can, and then fails if that was not
 * all. */
int sync_workspace(struct workspace *workspace, struct wait wait, struct error *err);

/* The same, before its sandbox goes: also looks for what a watch can miss. */
int sync_thoroughly(struct workspace *workspace, struct wait wait, struct error *err);

/* Its sandbox has been stopped, with its files on disk. */
void sync_note_stop(struct workspace *workspace);

/* Keeps the file at this path in the sandbox, and any with these contents, from becoming an
 * artifact. Given NULL, lets the path become one again. */
int sync_withhold(const struct sandbox *box, const char *path, const struct span *contents,
                  struct error *err);
bool sync_is_withheld(const struct sandbox *box, const char *path);
