/* The module "host", by which the prelude reaches outside its runtime. host.d.ts describes it. */
#pragma once

#include "wire/channel.h"
#include "wire/script.h"

#include <quickjs/quickjs.h>

/* Also replaces Math.random. */
int host_install(JSContext *context);

/* The rest is for a worker, which exits when its gateway has gone. */
void host_connect(int socket);
void host_send(enum script_message type, int64_t id, struct span value);

/* Waits for a message. Its value is undefined if it has none, and may be an exception. */
JSValue host_receive(JSContext *context, int *type, int64_t *id);
