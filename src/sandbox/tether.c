#include "sandbox/tether.h"

#include <sys/socket.h>

#include "base/lock.h"
#include "sandbox/registry.h"

int tether_tie(struct tether *tether, struct sandbox *box, int socket, struct error *err)
{
    HOLD(&registry_lock);
    if (box->status.state != SANDBOX_RUNNING)
        return sandbox_not_running(err);
    if (tether->tied)
        LIST_REMOVE(tether, link);
    *tether = (struct tether){.socket = socket, .tied = true};
    LIST_INSERT_HEAD(&box->tethers, tether, link);
    box->gauge.stirred = true;
    return 0;
}

void tether_untie(struct tether *tether)
{
    if (tether->tied) {
        HOLD(&registry_lock);
        LIST_REMOVE(tether, link);
        tether->tied = false;
    }
}

void tethers_cut(const struct sandbox *box)
{
    const struct tether *tether;
    LIST_FOREACH (tether, &box->tethers, link)
        shutdown(tether->socket, SHUT_RDWR);
}
