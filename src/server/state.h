/* The state directory. It is root's, but for data/, which is all that the gateway may write.
 * Without root it is all the user's. */
#pragma once

#include <pwd.h>

#include "base/error.h"

/* A restore makes this first and removes it last. */
#define STATE_UNFINISHED "restore-unfinished"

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

/* The same for a restore, which is refused if it holds more than settings, unless that is what an
 * unfinished restore left. Marks it unfinished, and makes no data/. */
int state_claim_empty(const char *path, const struct passwd *gateway, struct state *state,
                      struct error *err);
