/* What becomes of a connection once both ends are there. Most are carried as they are. One that
 * only a domain allows must ask for an allowed name, since many sites share an address; and HTTPS
 * to a domain that has a rule is opened, to add its headers. */
#pragma once

#include "egress/dial.h"
#include "egress/link.h"

struct passage {
    struct uplink *link;
    const struct policy *policy;
    const struct destination *to;
    int client, server; /* which stay the caller's */

    /* Is told each name that the client asks for. Returns false if the connection must end. */
    bool (*note_name)(const char *name, void *context);
    void *context;
};

/* Succeeds if both ends finished in good order. */
int inspect_and_carry(const struct passage *passage, struct error *err);

/* For this folder. Fails with ERROR_FORBIDDEN unless the policy lets it ask for that name. */
int inspect_check_name(const struct passage *passage, const char *name, struct error *err);
