/* Ties a socket to a sandbox. When that stops running the socket is shut down, which frees whatever
 * thread is waiting on it. */
#pragma once

#include <sys/queue.h>

#include "sandbox/sandbox.h"

/* Starts zeroed. Untie it before the socket is closed or the sandbox released. */
struct tether {
    int socket;
    bool tied;
    LIST_ENTRY(tether) link;
};

int tether_tie(struct tether *tether, struct sandbox *box, int socket, struct error *err);
void tether_untie(struct tether *tether);

/* For this folder, under registry_lock. */
void tethers_cut(const struct sandbox *box);
