/* A sandbox that lives as long as this process needs it. Its deadline is always near and keeps
 * being put off, so that not even kill -9 leaves it behind for long. */
#pragma once

#include "cli/args.h"
#include "client/chore.h"
#include "client/remote.h"

struct lease {
    struct remote box;
    struct client *client; /* set while there is a sandbox */
    struct client *renewing;
    struct chore renewer;
};

#define auto_lease AUTO(lease_end)

/* Creates the sandbox as create_sandbox does. `client` must outlive the lease. */
int lease_begin(struct client *client, const struct args *args, struct lease *lease,
                struct error *err);

/* Kills it. Does nothing to a lease that is all zeros. */
void lease_end(struct lease *lease);
