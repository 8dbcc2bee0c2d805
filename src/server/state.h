/* The state directory. It is root's, but for data/, which is all that the gateway may write.
 * Without root it is all the user's. */
#pragma once

#include <pwd.h>

#include "base/error.h"

/* These stay open for as long as the server runs. */
struct state {
    int dir;
    int lock;
    int data;
};

/* Fails if a server should not use this directory. */
int state_check(int dir, const struct passwd *gateway, struct error *err);

/* Makes it if need be, and refuses if another server has it. */
int state_claim(const char *path, const struct passwd *gateway, struct state *state,
                struct error *err);
