/* Requests about commands, which pid 1 answers itself. */
#pragma once

#include "guest/client.h"

/* Success with the client still CLIENT_NEW means that the answer is complete. */
typedef int control_handler(const struct frame *request, struct client *client, struct error *err);

control_handler control_attach, control_list, control_input, control_close_stdin, control_signal,
    control_resize, control_census;

/* The two halves of a round of the poller, for a client that is feeding or killing. */
void control_prepare(const struct client *client);
void control_advance(struct client *client);
