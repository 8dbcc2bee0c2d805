/* Where hutch keeps its state unless it is told otherwise. The server and the commands agree. */
#pragma once

#define HOME_OF_ROOT "/var/lib/hutch"

/* For help texts. */
#define HOME_DESCRIPTION "~/.local/state/hutch, or for root " HOME_OF_ROOT

/* For root, HOME_OF_ROOT. For anyone else, hutch/ in $XDG_STATE_HOME or ~/.local/state, or
 * HOME_OF_ROOT if they have no home. It need not exist. Call this before there are threads. */
const char *home_state_directory(void);
