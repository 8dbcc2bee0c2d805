/* What a command has to say to the person who ran it, on standard error. */
#pragma once

#include "base/util.h"

/* Prints one line. It may quote a server or a sandbox: control characters are replaced. */
void notice(const char *format, ...) PRINTF(1, 2);
