/* The requests that make, find and remove sandboxes. */
#pragma once

#include "warden/warden.h"

request_handler sandbox_start;
request_handler sandbox_check_room;
request_handler sandbox_stop;
request_handler sandbox_remove;
request_handler sandbox_list;

/* Returns the socket for a guest to listen on. */
int sandbox_listen(const char *id, struct error *err);
