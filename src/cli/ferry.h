/* Moving a file or a tree between here and a sandbox, through tar at the far end.
 *
 * Like the API's own file routes it works as root there, and a user only owns what is written.
 * Both functions return 0 or, if a signal ended the copy, the exit status for that. */
#pragma once

#include "client/remote.h"

struct ferry {
    struct client *client;
    const struct remote *box;
    const char *user;      /* NULL for the sandbox's own */
    const char *source;    /* whichever of these two is in the sandbox must be absolute */
    const char *directory; /* where the copy goes */
    const char *name;      /* what it is called there, or "." to merge a tree into `directory` */
};

int ferry_in(const struct ferry *ferry, struct error *err);
int ferry_out(const struct ferry *ferry, struct error *err);
