/* What run, exec and shell have in common. */
#pragma once

#include "cli/args.h"

/* The variables, the directory, the user and the timeout. */
extern const struct cli_option launch_options[];

/* -i, -t and -n. */
extern const struct cli_option launch_stream_options[];

struct launch {
    const char *sandbox; /* NULL for a new one, which is killed afterwards */
    const char *const *argv;
    bool interactive; /* as if -i and -t had been given */
};

/* Runs a command on this program's standard streams, and returns its exit status. */
int launch_command(const struct args *args, struct launch launch, struct error *err);
