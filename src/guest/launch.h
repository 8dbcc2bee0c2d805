/* Turns a GUEST_START request into a process. */
#pragma once

#include "wire/guest.h"

/* The guest's ends of it. None blocks, and each is -1 if the command has no such thing. */
struct launched {
    pid_t pid;
    int input;
    int outputs[2]; /* standard output and error, or the terminal alone */
    int report;     /* closes at the exec; before that, it may yield a struct error */
    bool terminal;
};

int launch(const struct frame *request, struct launched *process, struct error *err);

/* Sets a terminal's size from the COLS and ROWS of a request. */
int launch_resize(int terminal, const struct frame *request, struct error *err);
