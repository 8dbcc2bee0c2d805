#include "cli/lease.h"

#include "base/io.h"
#include "base/notice.h"
#include "cli/create.h"

#define LEASE_S 30
#define RENEW_EVERY_MS 5000

static int renew(struct chore *chore, struct error *err)
{
    const struct lease *lease = chore->context;
    client_interrupt_on(lease->renewing, chore->stop, 0);
    /* After a failure the next try may work, and whoever uses the sandbox notices if none does. */
    while (io_wait(chore->stop, POLLIN, WAIT_MS(RENEW_EVERY_MS), err) < 0)
        remote_set_timeout(lease->renewing, &lease->box, LEASE_S, err);
    return 0;
}

int lease_begin(struct client *client, const struct args *args, struct lease *lease,
                struct error *err)
{
    *lease = (struct lease){.renewer = CHORE(renew, lease)};
    if (create_sandbox(client, args, LEASE_S, &lease->box, err) < 0)
        return -1;
    lease->client = client;
    lease->renewing = client_clone(client, err);
    return lease->renewing ? chore_start(&lease->renewer, err) : -1;
}

void lease_end(struct lease *lease)
{
    if (!lease->client)
        return;
    chore_stop(&lease->renewer);
    client_release(&lease->renewing);

    struct error err;
    if (remote_kill(TAKE(lease->client), &lease->box, &err) < 0 && err.kind != ERROR_NOT_FOUND)
        notice("%s (it expires within %d s)", err.message, LEASE_S);
}
