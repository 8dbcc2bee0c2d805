/* Reaching the server that the environment and --state lead to. */
#pragma once

#include "cli/args.h"
#include "client/client.h"

const char *dial_state_directory(const struct args *args);

struct client *dial(const struct args *args, struct error *err);

/* Starts one first, if there is none. Otherwise as the next. */
struct client *dial_or_summon(const struct args *args, struct error *err);

/* Also waits until the server can create sandboxes, which takes a while at its first start. */
struct client *dial_when_ready(const struct args *args, struct error *err);
