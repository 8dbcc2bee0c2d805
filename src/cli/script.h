/* What the commands that have the server run JavaScript share. */
#pragma once

#include "cli/args.h"
#include "client/client.h"

/* A file or, for "-", standard input, as a string. */
json_t *script_read(const char *path, struct error *err);

/* Sends the body and waits as long as it takes. A script that fails is a reply like any other. */
json_t *script_send(const struct args *args, const char *method, const char *path,
                    const json_t *body, struct error *err);

/* Prints the reply whole for --json. Otherwise logs and any failure go to standard error, and the
 * member `result` to standard output. Returns the exit status. */
int script_show(const struct args *args, json_t *reply, const char *result, struct error *err);
