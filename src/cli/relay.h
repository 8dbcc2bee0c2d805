/* Running a program in a sandbox as if it were a local one: its streams, signals and terminal. */
#pragma once

#include "client/program.h"

/* As timeout(1) gives. */
#define EXIT_TIMED_OUT 124

struct relay {
    const struct remote *box;
    struct program_spec spec; /* has_input and size are filled in */
    int signals;              /* from signals_hold_fatal */
    int input;                /* or -1 for none */
    int output;
    struct buf *errors; /* keeps as much of its stderr as fits. If NULL, that goes to ours */
};

/* Returns the program's exit status. However this ends, it tries to leave the program dead. */
int relay_run(struct client *client, const struct relay *relay, struct error *err);
