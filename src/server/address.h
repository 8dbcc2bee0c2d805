/* The addresses by which others reach the server. None comes from a request's Host. */
#pragma once

#include "server/settings.h"

/* `listening` is HOST:PORT. Fills in those that links are made from, and writes the files by which
 * commands on this machine find the server. */
int address_publish(struct settings *settings, const char *listening, struct error *err);
