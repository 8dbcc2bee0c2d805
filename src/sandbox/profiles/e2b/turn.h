/* Lets one thread at a time start a sandbox's guest again, and none for a while after a failure. */
#pragma once

#include "base/error.h"

struct turn;

/* Waits until it is the caller's turn, or the socket `caller` hangs up. Soon after a failure it
 * fails in the same way. */
struct turn *turn_take(const char *id, int caller, struct error *err);

/* `failure` is NULL if there was none. */
void turn_end(struct turn *turn, const struct error *failure);
