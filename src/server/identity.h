/* Whom the gateway runs as: a system user if root started it, and otherwise whoever did. */
#pragma once

#include "server/settings.h"
#include "server/state.h"

/* Fills in the name and the ids. Without root, it refuses settings that only root can honour. */
int identity_find(const struct settings *settings, struct passwd *user, struct error *err);

/* Gives up root, and any way of gaining it, and enters data/. */
int identity_assume(const struct passwd *user, struct state *state, struct error *err);
