/* Connections to the guests of remote sandboxes. */
#pragma once

#include "sandbox/profiles/e2b/service.h"

/* Call it before there are threads. */
void line_prepare(void);

/* Returns a socket at once, and a thread connects it and carries its bytes. If that cannot connect
 * it answers with the error, as the guest would with one of its own. */
int line_connect(const char *id, struct error *err);

/* Starts a guest unless one answers. Returns 1 if it did. The sandbox can make this slow. */
int line_ensure_guest(struct remote *remote, bool is_new, struct error *err);
