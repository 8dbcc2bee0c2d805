/* The code interpreter: a service in the sandbox, written in Python, that is started on first use.
 * Its code comes from this program and not from the template, so the two are
 * always of one release. */
#pragma once

#include "sandbox/operation.h"

#define INTERPRETER_PORT 49999

/* As port_connect, starting the service if it is not listening. */
int interpreter_connect(struct operation *op, struct error *err);
