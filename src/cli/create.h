/* Making a sandbox, for every command that does. */
#pragma once

#include "cli/args.h"
#include "client/remote.h"

/* The template, the labels, the limits, and those that reach.h reads. */
extern const struct cli_option create_options[];

/* Creates a sandbox from those options, and from those of `hutch create` that were given. */
int create_sandbox(struct client *client, const struct args *args, int64_t timeout_s,
                   struct remote *box, struct error *err);
