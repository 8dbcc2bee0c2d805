/* The user's terminal. */
#pragma once

#include <stdbool.h>
#include <sys/ioctl.h>
#include <termios.h>

#include "base/error.h"

struct terminal {
    bool raw;
    struct termios before;
};

/* Has standard input pass on every key as it is, Ctrl-C included. */
int terminal_make_raw(struct terminal *terminal, struct error *err);
void terminal_restore(struct terminal *terminal);

/* The size of whichever standard stream is a terminal, or else the customary one. */
struct winsize terminal_size(void);
