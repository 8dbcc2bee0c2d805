/* Receiving signals through a descriptor, so that none can end the program before it cleans up. */
#pragma once

#include "client/client.h"

/* Holds, for good, the signals that would end the program. While one is waiting to be taken, the
 * client's calls have only a moment left. */
int signals_hold_fatal(struct client *client, struct error *err);

/* Holds SIGWINCH and SIGTSTP. */
int signals_hold_terminal(struct error *err);

/* Takes a waiting signal from either descriptor and returns its number, or 0 if there is none. */
int signals_take(int fd);

/* Does what a SIGTSTP that was not held would have, and returns when the program is continued. */
void signals_suspend(void);
