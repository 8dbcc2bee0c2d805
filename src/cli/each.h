/* Doing one thing to every sandbox that a command's operands name. */
#pragma once

#include "cli/args.h"
#include "client/remote.h"

typedef int sandbox_action(struct client *client, const struct remote *box, const struct args *args,
                           struct error *err);

/* Prints the id of each for which it worked, reports the others and goes on. With --force, one that
 * is not found is passed over. Returns the exit status. */
int each_sandbox(const struct args *args, sandbox_action *act, struct error *err);

/* The same for operands that name something other than sandboxes. */
int each_name(const struct args *args,
              int (*act)(struct client *client, const char *name, struct error *err),
              struct error *err);
